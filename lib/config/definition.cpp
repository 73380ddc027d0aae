#include "config/definition.hpp"

#include <map>

#include "config/expression.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::config {
namespace {

// A problem has dozens of workloads, of up to gigabytes, and they differ in little but their rows.
constexpr std::size_t workloads_taken = 2;

// The constants come first, since an expression may use any of them.
json::Value fixed_axes(const json::Value& axes) {
  json::Object constants;
  json::Object expressions;
  for (const auto& [name, axis] : axes.object()) {
    const json::Value& type = axis.at("type");
    if (type.string() == "const") {
      constants.emplace_back(name, axis.at("value"));
    } else if (type.string() == "expr") {
      expressions.emplace_back(name, axis.at("expression"));
    } else if (type.string() != "var") {
      type.fail(fmt::format("unknown type of axis '{}'{}", type.string(),
                            suggestion(type.string(), {"const", "var", "expr"})));
    }
  }
  constants.insert(constants.end(), expressions.begin(), expressions.end());
  return constants;
}

std::string declared_type(const json::Value& tensor, const json::Value& axes) {
  std::string format(name_of(read_format(tensor.at("dtype"))));
  const json::Value& shape = tensor.at("shape");
  if (shape.is_null()) {
    return format;
  }
  for (const json::Value& axis : shape.array()) {
    const bool is_number = axis.string().find_first_not_of("0123456789") == std::string::npos;
    if (!is_number && axes.find(axis.string()) == nullptr) {
      axis.fail(fmt::format("\"axes\" has no axis '{}'", axis.string()));
    }
  }
  return fmt::format("{}[{}]", format, join(shape.strings(), ", "));
}

// FlashInfer-Bench wraps each workload in a trace.
json::Value shape_of_workload(const json::Value& line) {
  const json::Value& workload = line.find("workload") != nullptr ? line.at("workload") : line;
  json::Value shape = workload.at("axes");
  for (const auto& [name, input] : workload.at("inputs").object()) {
    if (input.at("type").string() == "scalar") {
      shape.set(name, input.at("value"));
    }
  }
  return shape;
}

json::Array smallest_workloads(const std::string& bytes, const std::string& path,
                               const json::Value& axes) {
  const auto size_of = [&](const json::Value& shape) {
    double size = 1;
    for (const auto& [name, extent] : shape.object()) {
      size *= axes.find(name) != nullptr ? extent.number() : 1;
    }
    return size;
  };
  std::multimap<double, json::Value> by_size;
  std::set<std::string> seen;
  std::string earlier_lines;  // With these, an error has the line's number in the file.
  for (const std::string& line : split(decode_text(bytes, path), '\n')) {
    if (!trim(line).empty()) {
      const json::Value shape = shape_of_workload(json::parse(earlier_lines + line, path));
      if (seen.insert(shape.dump()).second) {
        by_size.emplace(size_of(shape), shape);
      }
    }
    earlier_lines += '\n';
  }
  if (by_size.empty()) {
    throw InputError("{}: this file has no workload", path);
  }
  json::Array shapes;
  for (const auto& [size, shape] : by_size) {
    if (shapes.size() < workloads_taken) {
      shapes.push_back(shape);
    }
  }
  return shapes;
}

}  // namespace

Definition apply_definition(json::Value& kernel, ConfigFiles& files) {
  const json::Value name = kernel.at("reference");
  const std::string path = path_of(name);
  const json::Value file = json::parse(decode_text(files.read(name, max_text_bytes), path), path);
  const json::Value& axes = file.at("axes");
  for (const char* key : {"arguments", "results"}) {
    if (const json::Value* given = kernel.find(key)) {
      given->fail("the definition gives these; remove the key");
    }
  }

  json::Value arguments = json::Object();
  for (const auto& [input, tensor] : file.at("inputs").object()) {
    arguments.set(input, declared_type(tensor, axes));
  }
  json::Value results = json::Object();
  for (const auto& [output, tensor] : file.at("outputs").object()) {
    results.set(output, tensor.at("dtype"));
  }
  json::Value values = fixed_axes(axes);
  if (const json::Value* own = kernel.find("values")) {
    for (const auto& [key, value] : own->object()) {
      values.set(key, value);
    }
  }
  kernel.set("arguments", std::move(arguments));
  kernel.set("results", std::move(results));
  kernel.set("values", std::move(values));

  if (const json::Value* shapes = kernel.find("shapes"); shapes != nullptr && shapes->is_string()) {
    kernel.set("shapes",
               smallest_workloads(files.read(*shapes, max_text_bytes), path_of(*shapes), axes));
  }

  Definition definition{.request = json::Object{{"file", files.absolute(path)},
                                                {"function", "run"},
                                                {"source", file.at("reference").string()}}};
  if (const json::Value* maker = file.find("custom_inputs_entrypoint");
      maker != nullptr && !maker->is_null()) {
    definition.request.set("make_inputs", maker->string());
  }
  for (const auto& [axis, spec] : axes.object()) {
    definition.axes.insert(axis);
  }
  return definition;
}

}  // namespace numoracle::config
