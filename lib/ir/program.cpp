#include "ir/program.hpp"

#include <array>

namespace numoracle::ir {

std::string_view name_of(const Node& node) {
  // Both in the order of their enums.
  static constexpr auto functions = std::to_array<std::string_view>(
      {"exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt", "rsqrt", "tanh", "erf", "sin", "cos",
       "sigmoid", "softplus"});
  static constexpr auto operations = std::to_array<std::string_view>(
      {"input",  "constant", "arange",    "+",       "-",           "*",      "/",      "**",
       "fma",    "-",        "abs",       "minimum", "maximum",     "floor",  "ceil",   "function",
       "<",      "<=",       "==",        "!=",      "&",           "|",      "~",      "where",
       "cast",   "allow",    "shared",    "stored",  "approximate", "sum",    "mean",   "var",
       "amax",   "amin",     "logsumexp", "softmax", "log_softmax", "cumsum", "cummax", "topk",
       "matmul", "reshape",  "view",      "concat",  "gather",      "take"});
  static_assert(functions.size() == static_cast<std::size_t>(Function::softplus) + 1);
  static_assert(operations.size() == static_cast<std::size_t>(Op::take) + 1);
  if (node.op == Op::function) {
    return functions[static_cast<std::size_t>(node.function)];
  }
  return operations[static_cast<std::size_t>(node.op)];
}

}  // namespace numoracle::ir
