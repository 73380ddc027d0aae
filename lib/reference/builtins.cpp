#include "reference/builtins.hpp"

#include <algorithm>
#include <limits>
#include <numbers>
#include <numeric>

#include "support/text.hpp"

namespace numoracle::reference {
namespace {

// With this limit, a stride or a dilation times an extent cannot overflow.
constexpr std::int64_t most_per_axis = 1 << 28;

bool holds(const std::vector<MatchedArgument>& arguments, const std::string& parameter) {
  return std::ranges::any_of(
      arguments, [&](const MatchedArgument& given) { return given.parameter == parameter; });
}

// PyTorch's names for NumPy's arguments are taken too.
std::string spelling_of(const std::string& keyword, const std::vector<std::string>& names) {
  const std::string numpy = keyword == "dim" ? "axis" : keyword == "keepdim" ? "keepdims" : keyword;
  return std::ranges::count(names, keyword) > 0 ? keyword : numpy;
}

// Says how to write a function that NumPy, PyTorch, Triton or CUDA spells another way.
std::optional<std::string_view> way_to_write(std::string_view function) {
  static const std::map<std::string_view, std::string_view> ways{
      {"pow", "x ** y"},
      {"power", "x ** y"},
      {"square", "x * x"},
      {"reciprocal", "1 / x"},
      {"clip", "clamp(x, min, max)"},
      {"rint", "round(x)"},
      {"fabs", "abs(x)"},
      {"fmax", "maximum(a, b)"},
      {"fmin", "minimum(a, b)"},
      {"std", "sqrt(var(x))"},
      {"norm", "sqrt(sum(x * x))"},
      {"dot", "matmul(a, b), or sum(a * b) for two rows"},
      {"einsum", "matmul(a, b), after permute"},
      {"cat", "concat(a, b)"},
      {"conv1d", "conv(x, w)"},
      {"conv2d", "conv(x, w)"},
      {"conv3d", "conv(x, w)"},
      {"unfold", "window(x, size)"},
      {"max_pool2d", "amax(window(x, (2, 2), stride=2), keepdims=False)"},
      {"avg_pool2d", "mean(window(x, (2, 2), stride=2), keepdims=False)"},
      {"index_add", "scatter_add(x, index[:, None], source, axis=0)"},
      {"float", "cast(x, f32) for a rounding, or inf for infinity"}};
  const auto found = ways.find(function);
  return found == ways.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Parameters parameters_of(const Statement& helper) {
  Parameters parameters;
  for (const Expression& parameter : helper.targets) {
    parameters.names.push_back(parameter.text);
    if (parameter.kind == Expression::Kind::name) {
      parameters.required = parameters.names.size();
    }
  }
  return parameters;
}

std::vector<MatchedArgument> match_arguments(const ReferenceText& source, const Expression& call,
                                             const Parameters& parameters) {
  const std::vector<std::string>& names = parameters.names;
  std::vector<MatchedArgument> arguments;
  bool after_keyword = false;
  for (const Expression& part : call.parts) {
    if (part.kind == Expression::Kind::keyword) {
      const std::string name = spelling_of(part.text, names);
      if (std::ranges::find(names, name) == names.end()) {
        source.fail(part.where, "'{}' has no argument '{}'{}", call.text, part.text,
                    suggestion(part.text, names));
      }
      if (holds(arguments, name)) {
        source.fail(part.where, "'{}' is given twice", part.text);
      }
      arguments.push_back({name, &part.parts.front()});
      after_keyword = true;
      continue;
    }
    if (after_keyword) {
      source.fail(part.where, "an argument without a name cannot follow one with a name");
    }
    const std::size_t place = parameters.variadic
                                  ? std::min(arguments.size(), parameters.required - 1)
                                  : arguments.size();
    if (place >= names.size()) {
      source.fail(part.where, "too many arguments for {}({})", call.text, join(names, ", "));
    }
    arguments.push_back({names[place], &part});
  }
  for (std::size_t place = 0; place < parameters.required; ++place) {
    if (!holds(arguments, names[place])) {
      source.fail(call.where, "{}({}) needs its argument '{}'", call.text, join(names, ", "),
                  names[place]);
    }
  }
  return arguments;
}

std::vector<std::string> words_of(const std::string& parameter) {
  static const std::vector<std::string> roundings{"nearest", "zero",       "away",        "up",
                                                  "down",    "stochastic", "nearest_zero"};
  static const std::map<std::string, std::vector<std::string>> words{
      {"round", roundings},
      {"scale_round", roundings},
      {"unit", {"scalar", "tensor_core"}},
      {"order", {"any", "contiguous"}},
      {"approximate", {"none", "tanh"}},
      {"apply", {"divide", "multiply", "unrounded", "inverse"}},
      {"block", {"row", "tensor"}},
      {"mode", {"constant", "reflect", "replicate", "circular"}},
  };
  const auto found = words.find(parameter);
  return found == words.end() ? std::vector<std::string>{} : found->second;
}

bool is_word(const Expression& argument, const std::string& parameter) {
  return argument.kind == Expression::Kind::name &&
         std::ranges::count(words_of(parameter), argument.text) > 0;
}

void BuiltinCall::give(const std::string& parameter, Evaluated value) {
  arguments_[parameter].push_back(std::move(value));
}

bool BuiltinCall::has(const std::string& parameter) const {
  return arguments_.contains(parameter) && !is_none(parameter);
}

bool BuiltinCall::is_none(const std::string& parameter) const {
  return arguments_.contains(parameter) && value(parameter).kind == Evaluated::Kind::none;
}

const Evaluated& BuiltinCall::value(const std::string& parameter) const {
  return arguments_.at(parameter).front();
}

std::vector<Evaluated> BuiltinCall::values(const std::string& parameter) const {
  const std::vector<Evaluated>& given = arguments_.at(parameter);
  const bool is_tuple = given.size() == 1 && given.front().kind == Evaluated::Kind::tuple;
  return is_tuple ? given.front().items : given;
}

Term BuiltinCall::term(const std::string& parameter) const {
  return value(parameter).as_tensor(graph);
}

Term BuiltinCall::indices(const std::string& parameter) const {
  Evaluated given = term(parameter);
  given.where = value(parameter).where;
  return given.as_indices(graph.source());
}

Format BuiltinCall::format(const std::string& parameter) const {
  return value(parameter).as_format(graph.source());
}

double BuiltinCall::number(const std::string& parameter, double otherwise) const {
  return has(parameter) ? value(parameter).as_number(graph.source()) : otherwise;
}

std::int64_t BuiltinCall::integer(const std::string& parameter, std::int64_t otherwise) const {
  return has(parameter) ? value(parameter).as_integer(graph.source()) : otherwise;
}

std::int64_t BuiltinCall::positive(const std::string& parameter) const {
  const std::int64_t number = value(parameter).as_integer(graph.source());
  if (number < 1) {
    graph.source().fail(value(parameter).where, "'{}' must be at least 1, but is {}", parameter,
                        number);
  }
  return number;
}

Shape BuiltinCall::integers(const std::string& parameter) const {
  Shape numbers;
  for (const Evaluated& item : values(parameter)) {
    numbers.push_back(item.as_integer(graph.source()));
  }
  return numbers;
}

Shape BuiltinCall::per_axis(const std::string& parameter, std::size_t axes,
                            std::int64_t least) const {
  Shape numbers = has(parameter) ? integers(parameter) : Shape{least};
  if (numbers.size() == 1) {
    numbers.resize(axes, numbers.front());
  }
  if (numbers.size() != axes) {
    graph.source().fail(value(parameter).where, "'{}' takes one number, or one for each of {} axes",
                        parameter, axes);
  }
  for (const std::int64_t number : numbers) {
    if (number < least || number > most_per_axis) {
      graph.source().fail(value(parameter).where, "'{}' must be from {} to {}, but is {}",
                          parameter, least, most_per_axis, number);
    }
  }
  return numbers;
}

std::vector<int> BuiltinCall::axes(int rank) const {
  std::vector<int> named;
  if (is_none("axis")) {
    named.resize(rank);
    std::iota(named.begin(), named.end(), 0);
    return named;
  }
  for (const std::int64_t axis : has("axis") ? integers("axis") : Shape{-1}) {
    named.push_back(graph.axis(axis, rank));
  }
  std::ranges::sort(named);
  if (std::ranges::adjacent_find(named) != named.end()) {
    graph.fail("an axis is named twice");
  }
  return named;
}

ir::Accumulation BuiltinCall::accumulation() const {
  ir::Accumulation written{graph.working.precision};
  if (has("acc")) {
    written.format = value("acc").as_working_format(graph.source());
  }
  if (has("depth")) {
    written.depth = positive("depth");
  }
  return written;
}

ir::Contraction BuiltinCall::contraction() const {
  return {accumulation(),
          word("unit") == "tensor_core" ? ir::MatmulUnit::tensor_core : ir::MatmulUnit::scalar,
          word("order") == "contiguous" ? ir::Order::contiguous : ir::Order::any};
}

std::string BuiltinCall::word(const std::string& parameter) const {
  const std::vector<std::string> choices = words_of(parameter);
  if (!has(parameter)) {
    return choices.front();
  }
  const Evaluated& given = value(parameter);
  if (std::ranges::find(choices, given.word) == choices.end()) {
    graph.source().fail(given.where, "'{}' must be one of: {}", parameter, join(choices, ", "));
  }
  return given.word;
}

Conversion BuiltinCall::conversion(Format format, const std::string& parameter) const {
  return {.format = format,
          .rounding = *parse_rounding(word(parameter)),
          .saturate = number("saturate", info(format).saturates) != 0};
}

const Builtin& find_builtin(const Syntax& syntax, const Expression& call) {
  static const Builtins table = [] {
    Builtins all;
    add_arithmetic(all);
    add_reductions(all);
    add_shaping(all);
    add_quantizers(all);
    add_bits(all);
    add_bit_patterns(all);
    add_windows(all);
    add_convolutions(all);
    return all;
  }();
  if (const auto found = table.find(call.text); found != table.end()) {
    return found->second;
  }
  if (const std::optional<std::string_view> way = way_to_write(call.text)) {
    syntax.source.fail(call.where, "unknown function '{}'; write {}", call.text, *way);
  }
  std::vector<std::string> choices;
  choices.reserve(syntax.helpers.size() + table.size());
  for (const auto& [name, helper] : syntax.helpers) {
    choices.push_back(name);
  }
  for (const auto& [name, builtin] : table) {
    choices.push_back(name);
  }
  syntax.source.fail(call.where, "unknown function '{}'{}", call.text,
                     suggestion(call.text, choices));
}

std::optional<Evaluated> predefined(const std::string& name) {
  if (name == "None") {
    return Evaluated{};
  }
  if (name == "True" || name == "False") {
    return Term::boolean(name == "True");
  }
  if (name == "inf") {
    return Term::real(std::numeric_limits<double>::infinity());
  }
  if (name == "nan") {
    return Term::real(std::numeric_limits<double>::quiet_NaN());
  }
  if (name == "pi") {
    return Term::real(std::numbers::pi);
  }
  if (const std::optional<Format> format = parse_format(name)) {
    return Evaluated(*format);
  }
  return std::nullopt;
}

}  // namespace numoracle::reference
