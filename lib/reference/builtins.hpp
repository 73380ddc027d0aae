// Declares the functions of the language, and how arguments meet their parameters.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "reference/syntax.hpp"
#include "reference/value.hpp"

namespace numoracle::reference {

struct Parameters {
  std::vector<std::string> names;
  std::size_t required = 0;  // This many parameters, from the first on, must be given.
  // If this is set, the last required parameter takes all further positional arguments.
  bool variadic = false;
};

Parameters parameters_of(const Statement& helper);

struct MatchedArgument {
  std::string parameter;
  const Expression* value;
};

std::vector<MatchedArgument> match_arguments(const ReferenceText& source, const Expression& call,
                                             const Parameters& parameters);

// Lists the bare words that a built-in parameter of this name takes, as in `round=zero`.
std::vector<std::string> words_of(const std::string& parameter);
bool is_word(const Expression& argument, const std::string& parameter);

// Holds the evaluated arguments of one call. An argument that is None counts as left out.
class BuiltinCall {
 public:
  explicit BuiltinCall(Graph& into) : graph(into) {}

  Graph& graph;

  void give(const std::string& parameter, Evaluated value);

  bool has(const std::string& parameter) const;
  bool is_none(const std::string& parameter) const;
  const Evaluated& value(const std::string& parameter) const;
  // Gives all the values of a variadic parameter, or the items of a tuple.
  std::vector<Evaluated> values(const std::string& parameter) const;

  Term term(const std::string& parameter) const;
  Term indices(const std::string& parameter) const;
  Format format(const std::string& parameter) const;
  double number(const std::string& parameter, double otherwise) const;
  std::int64_t integer(const std::string& parameter, std::int64_t otherwise) const;
  std::int64_t positive(const std::string& parameter) const;
  Shape integers(const std::string& parameter) const;
  // Gives a number for each of so many axes, where one number stands for all. None may be below
  // `least`, which is also the default.
  Shape per_axis(const std::string& parameter, std::size_t axes, std::int64_t least) const;
  // Lists the axes that `axis` names, in rising order.
  std::vector<int> axes(int rank) const;
  // These two read `acc` and `depth`, and the second also `unit` and `order`.
  ir::Accumulation accumulation() const;
  ir::Contraction contraction() const;
  // Gives one of words_of(parameter), and the first of them if the argument was left out.
  std::string word(const std::string& parameter) const;
  // Gives the conversion to `format` that the arguments `parameter` and `saturate` ask for.
  Conversion conversion(Format format, const std::string& parameter) const;

 private:
  std::map<std::string, std::vector<Evaluated>> arguments_;
};

struct Builtin {
  Parameters parameters;
  std::function<Evaluated(BuiltinCall&)> lower;
};

using Builtins = std::map<std::string, Builtin>;

// Fails at the call if there is no such function.
const Builtin& find_builtin(const Syntax& syntax, const Expression& call);

// Each of these adds one part of the table, and has a file of its own.
void add_arithmetic(Builtins& table);
void add_reductions(Builtins& table);
void add_shaping(Builtins& table);
void add_quantizers(Builtins& table);
void add_bits(Builtins& table);
void add_bit_patterns(Builtins& table);
void add_windows(Builtins& table);
void add_convolutions(Builtins& table);

// Gives the value of true, False, None, inf, nan, pi and the formats.
std::optional<Evaluated> predefined(const std::string& name);

}  // namespace numoracle::reference
