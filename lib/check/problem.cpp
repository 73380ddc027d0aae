#include "check/problem.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/rewrite.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::check {
namespace {

using reference::Bindings;
using reference::Declaration;
using reference::TensorType;
using TensorTypes = std::map<std::string, TensorType>;
using Kind = StoredType::Kind;

struct Given {
  Declaration declaration;
  const StoredTensor* tensor;
};

double read_number(const std::string& name, const std::string& text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "false") {
    return word == "true" ? 1 : 0;
  }
  double value = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error == std::errc{} && end == last) {
    return value;
  }
  try {
    return reference::evaluate_scalar(text, {});
  } catch (const InputError&) {
    throw InputError("{}={}: expected a number, such as 1e-6 or 1/sqrt(128)", name, text);
  }
}

Format read_format(const std::string& name, const std::string& text) {
  const std::optional<Format> format = parse_format(text);
  if (!format) {
    throw InputError("{}={}: unknown format{}", name, text, suggestion(text, format_names()));
  }
  return *format;
}

std::int64_t read_extent(const std::string& name, const std::string& text) {
  const double value = read_number(name, text);
  if (!(value >= 0 && value <= max_elements) || value != std::floor(value)) {
    throw InputError("{}={}: a dimension is a whole number up to {}", name, text,
                     with_commas(max_elements));
  }
  return static_cast<std::int64_t>(value);
}

double scalar_in(const std::string& name, const StoredTensor& stored) {
  stored.require_usable();
  if (element_count(stored.shape) != 1) {
    throw InputError("{}: '{}' is a scalar, but this has shape {}", stored.origin, name,
                     to_string(stored.shape));
  }
  return stored.load().at(0);
}

// Sorts the declarations into scalars, which it binds, and tensors, which it returns.
std::vector<Given> collect(const Request& request, Outputs outputs, Bindings& bindings) {
  std::vector<Given> tensors;
  std::vector<std::string> missing;
  for (const Declaration& declaration : request.reference.declarations()) {
    const std::string& name = declaration.name;
    const auto found = request.tensors.find(name);
    if (bindings.scalars.contains(name)) {
      continue;
    }
    if (found == request.tensors.end()) {
      if (declaration.is_output ? outputs == Outputs::required : !declaration.has_default) {
        const char* kind = declaration.is_scalar ? "scalar input" : "input";
        missing.push_back(fmt::format("{} '{}'", declaration.is_output ? "output" : kind, name));
      }
    } else if (declaration.is_scalar && !declaration.is_output) {
      bindings.scalars[name] = scalar_in(name, found->second);
    } else {
      found->second.require_usable();
      tensors.push_back({declaration, &found->second});
    }
  }
  if (!missing.empty()) {
    throw InputError("{}: nothing was given for {}", request.reference.file(), join(missing, ", "));
  }
  return tensors;
}

// Infers the formats of the type names that no setting fixes. A tensor with a float format of its
// own speaks before an integer one, which may be bits, and that before bare bits.
void settle_types(const std::vector<Given>& tensors, Problem& problem) {
  const auto certainty = [](const Given& given) {
    const StoredType& type = given.tensor->type;
    return type.kind == Kind::bits ? 0 : 1 + static_cast<int>(info(type.format).is_float);
  };
  for (int level = 2; level >= 0; --level) {
    for (const Given& given : tensors) {
      const std::string& type = given.declaration.type;
      const StoredTensor& stored = *given.tensor;
      if (certainty(given) != level || parse_format(type) ||
          problem.bindings.types.contains(type)) {
        continue;
      }
      if (stored.type.kind == Kind::bits && stored.type.bytes == 1) {
        throw InputError(
            "{}: its type, {}, does not say which 8-bit format it holds; set {}, as "
            "in --set {}=e4m3",
            stored.origin, stored.type.name, type, type);
      }
      problem.bindings.types[type] = stored.default_format();
      if (stored.type.kind == Kind::bits) {
        problem.notes.push_back(fmt::format("{} has type {} and is read as bf16; set {} to choose",
                                            stored.origin, stored.type.name, type));
      }
    }
  }
}

// Values are converted, if none changes, only between integer formats or to a type that the user
// set: otherwise a kernel that returns the wrong format would pass.
Format format_of(const Given& given, const Request& request, const Bindings& bindings) {
  const std::string& type = given.declaration.type;
  const std::optional<Format> written = parse_format(type);
  const Format wanted = written ? *written : bindings.types.at(type);
  const StoredType& stored = given.tensor->type;
  const bool integers =
      stored.kind == Kind::format && !info(stored.format).is_float && !info(wanted).is_float;
  if (given.tensor->holds(wanted) || integers || request.settings.contains(type)) {
    return wanted;
  }
  throw InputError("{}: '{}' is declared as {}{}, but this is {}", given.tensor->origin,
                   given.declaration.name, type,
                   written ? "" : fmt::format(", which another tensor makes {}", name_of(wanted)),
                   stored.kind == Kind::format ? name_of(stored.format) : stored.name);
}

// Takes [B, S, N] for [M, N], where that can mean only one thing: every tensor with too many axes
// starts with the same ones, and together they make just one of the reference's dimensions.
void fold_leading_axes(const std::vector<Given>& tensors, const reference::Reference& reference,
                       TensorTypes& types, Problem& problem) {
  TensorTypes folded = types;
  TensorTypes doubled = types;
  Shape leading;
  for (const Given& given : tensors) {
    const std::string& name = given.declaration.name;
    const Shape& shape = types.at(name).shape;
    const auto rank = static_cast<std::ptrdiff_t>(given.declaration.rank);
    if (rank == 0 || std::ssize(shape) <= rank) {
      continue;
    }
    const Shape axes(shape.begin(), shape.end() - rank + 1);
    if (!leading.empty() && axes != leading) {
      return;
    }
    leading = axes;
    Shape& flat = folded[name].shape = Shape(shape.end() - rank, shape.end());
    flat.front() = element_count(axes);
    (doubled[name].shape = flat).front() *= 2;
  }
  if (leading.empty()) {
    return;
  }
  std::vector<std::string> moved;
  try {
    const Bindings twice = reference.infer(doubled, {.types = problem.bindings.types});
    for (const auto& [name, extent] : reference.infer(folded, problem.bindings).dimensions) {
      if (twice.dimensions.contains(name) && twice.dimensions.at(name) != extent) {
        moved.push_back(name);
      }
    }
  } catch (const InputError&) {
    return;  // The error about the shapes as they were given is the clearer one.
  }
  if (moved.size() == 1) {
    types = folded;
    problem.notes.push_back(
        fmt::format("the leading axes {} count as one, {}", to_string(leading), moved.front()));
  }
}

Shape without_unit_axes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// Takes [M] for [M, 1] and one number for [1, 1], where the other tensors settle every dimension.
void match_unit_axes(const std::vector<Given>& tensors, const reference::Reference& reference,
                     TensorTypes& types, const Bindings& bindings) {
  TensorTypes of_right_rank = types;
  for (const Given& given : tensors) {
    if (types.at(given.declaration.name).shape.size() != given.declaration.rank) {
      of_right_rank.erase(given.declaration.name);
    }
  }
  if (of_right_rank.size() == types.size()) {
    return;
  }
  ir::Program program;
  try {
    program = reference.bind(reference.infer(of_right_rank, bindings));
  } catch (const InputError&) {
    return;  // The error about the shapes as they were given is the clearer one.
  }
  for (const auto* ports : {&program.inputs, &program.outputs}) {
    for (const ir::Port& port : *ports) {
      const auto type = types.find(port.name);
      if (type != types.end() && !of_right_rank.contains(port.name) &&
          without_unit_axes(type->second.shape) == without_unit_axes(port.shape)) {
        type->second.shape = port.shape;
      }
    }
  }
}

void require_shapes(const std::vector<ir::Port>& ports, const Request& request,
                    const TensorTypes& types) {
  for (const ir::Port& port : ports) {
    const auto type = types.find(port.name);
    if (type != types.end() && type->second.shape != port.shape) {
      throw InputError("{}: '{}' must have shape {}, but this has {}",
                       request.tensors.at(port.name).origin, port.name, to_string(port.shape),
                       to_string(type->second.shape));
    }
  }
}

}  // namespace

Bindings read_settings(const Request& request) {
  std::vector<std::string> scalars;
  for (const Declaration& declaration : request.reference.declarations()) {
    if (declaration.is_scalar && !declaration.is_output) {
      scalars.push_back(declaration.name);
    }
  }
  const std::vector<std::string> types = request.reference.type_names();
  const std::vector<std::string> dimensions = request.reference.dimension_names();

  Bindings bindings;
  for (const auto& [name, text] : request.settings) {
    if (std::count(scalars.begin(), scalars.end(), name) > 0) {
      bindings.scalars[name] = read_number(name, text);
    } else if (std::count(types.begin(), types.end(), name) > 0) {
      bindings.types[name] = read_format(name, text);
    } else if (std::count(dimensions.begin(), dimensions.end(), name) > 0) {
      bindings.dimensions[name] = read_extent(name, text);
    } else {
      scalars.insert(scalars.end(), types.begin(), types.end());
      scalars.insert(scalars.end(), dimensions.begin(), dimensions.end());
      throw InputError("{} has no scalar input, type or dimension '{}'{}", request.reference.file(),
                       name, suggestion(name, scalars));
    }
  }
  return bindings;
}

Problem resolve(const Request& request, Outputs outputs) {
  Problem problem{.bindings = read_settings(request)};
  problem.options.mode = request.mode;
  problem.regions_only = request.regions_only;
  if (request.profile) {
    problem.options.profile = oracle::read_profile(*request.profile);
  }

  const std::vector<Given> tensors = collect(request, outputs, problem.bindings);
  settle_types(tensors, problem);
  TensorTypes types;
  for (const Given& given : tensors) {
    const Format format = format_of(given, request, problem.bindings);
    Shape shape = given.tensor->shape_as(format);
    if (given.declaration.rank == 0 && shape == Shape{1}) {
      shape.clear();  // This is a kernel's buffer for one value.
    }
    types[given.declaration.name] = {format, shape};
  }
  fold_leading_axes(tensors, request.reference, types, problem);
  match_unit_axes(tensors, request.reference, types, problem.bindings);

  problem.bindings = request.reference.infer(types, problem.bindings);
  problem.program = request.reference.bind(problem.bindings);
  require_shapes(problem.program.inputs, request, types);
  require_shapes(problem.program.outputs, request, types);
  if (request.accuracy) {
    problem.program = ir::accuracy_only(std::move(problem.program));
  }

  // Tensors are loaded last, so that a file of the wrong shape is refused before it is
  // decompressed.
  for (const Given& given : tensors) {
    const auto& [format, shape] = types.at(given.declaration.name);
    Tensors& side = given.declaration.is_output ? problem.outputs : problem.inputs;
    side[given.declaration.name] = given.tensor->load(format).viewed_as(format, shape);
  }
  return problem;
}

}  // namespace numoracle::check
