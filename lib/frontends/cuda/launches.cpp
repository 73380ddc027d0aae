#include "frontends/cuda/launches.hpp"

#include <algorithm>

#include "config/expression.hpp"
#include "frontends/cuda/arguments.hpp"
#include "frontends/cuda/buffers.hpp"
#include "support/error.hpp"

namespace numoracle::frontends {
namespace {

std::string_view cuda_type(Format format) {
  switch (format) {
    case Format::f64:
      return "double";
    case Format::f32:
    case Format::tf32:
      return "float";
    case Format::bf16:
      return "__nv_bfloat16";
    case Format::f16:
      return "__half";
    case Format::e4m3:
      return "__nv_fp8_e4m3";
    case Format::e5m2:
      return "__nv_fp8_e5m2";
    case Format::i8:
      return "signed char";
    case Format::i32:
      return "int";
    case Format::i64:
      return "long";
    case Format::boolean:
      return "bool";
    case Format::e2m1:
    case Format::e8m0:
    case Format::u8:
      break;
  }
  return "unsigned char";
}

std::string kernel_name(const json::Value& step, const config::SubjectConfig& subject,
                        const json::Value& settings, const config::ShapeConfig& shape) {
  const std::string& written = step.at("kernel").string();
  std::map<std::string, std::string> replacements = type_spellings(subject, settings);
  for (const auto& [name, number] : config::named_numbers(settings, subject.types, shape.given)) {
    replacements.emplace(name, fmt::format("{}", number));
  }
  const std::size_t arguments = std::min(written.find('<'), written.size());
  return written.substr(0, arguments) + config::substitute(written.substr(arguments), replacements);
}

const json::Array& launch_steps(const json::Value& settings) {
  const json::Value& steps = settings.at("launch");
  for (const json::Value& step : steps.array()) {
    if (step.find("fill") != nullptr) {
      step.allow_keys({"fill", "value"});
    } else {
      step.allow_keys({"kernel", "grid", "block", "shared", "args", "fill"});
    }
  }
  return steps.array();
}

std::array<std::uint32_t, 3> read_launch_extents(const json::Value& value,
                                                 const config::Numbers& numbers,
                                                 const std::array<std::int64_t, 3>& limits) {
  const json::Array given = value.is_array() ? value.array() : json::Array{value};
  std::array<std::uint32_t, 3> extents{1, 1, 1};
  if (given.empty() || given.size() > extents.size()) {
    value.fail("expected one, two or three extents");
  }
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    extents[axis] = config::evaluate_integer(given[axis], numbers, 1, limits[axis]);
  }
  return extents;
}

// The limits are those of every architecture that CUDA supports.
device::Launch read_geometry(const json::Value& step, const config::Numbers& numbers) {
  constexpr std::int64_t most_threads = 1024;
  device::Launch launch;
  launch.grid = read_launch_extents(step.at("grid"), numbers, {INT32_MAX, 65535, 65535});
  launch.block = read_launch_extents(step.at("block"), numbers, {most_threads, most_threads, 64});
  const std::uint32_t threads = launch.block[0] * launch.block[1] * launch.block[2];
  if (threads > most_threads) {
    step.at("block").fail(
        fmt::format("a block has at most {} threads, not {}", most_threads, threads));
  }
  if (const json::Value* shared = step.find("shared")) {
    launch.shared_bytes = config::evaluate_integer(*shared, numbers, 0, INT32_MAX);
  }
  return launch;
}

device::Fill read_fill(const json::Value& step, const std::vector<BufferLayout>& buffers,
                       const config::Numbers& numbers) {
  const json::Value& name = step.at("fill");
  const std::size_t index = find_buffer(buffers, name.string(), name);
  if (!buffers[index].writable || !buffers[index].is_dense()) {
    name.fail("a step can fill only a dense output or scratch buffer; see \"fill\" in \"buffers\"");
  }
  const json::Value* value = step.find("value");
  const double number = value != nullptr ? config::evaluate_number(*value, numbers) : 0;
  return {index, element_bytes(number, buffers[index].format)};
}

}  // namespace

std::map<std::string, std::string> type_spellings(const config::SubjectConfig& subject,
                                                  const json::Value& settings) {
  std::map<Format, std::string> own;
  if (const json::Value* names = settings.find("type_names")) {
    for (const auto& [format, spelling] : names->object()) {
      if (!parse_format(format)) {
        spelling.fail(fmt::format("'{}' is not a format, such as bf16", format));
      }
      own[*parse_format(format)] = spelling.string();
    }
  }
  std::map<std::string, std::string> spellings;
  for (const auto& [name, format] : subject.types) {
    spellings[name] = own.contains(format) ? own.at(format) : cuda_type(format);
  }
  return spellings;
}

std::vector<std::string> launched_kernels(const config::SubjectConfig& subject,
                                          const json::Value& settings) {
  std::vector<std::string> kernels;
  for (const config::ShapeConfig& shape : subject.shapes) {
    for (const json::Value& step : launch_steps(settings)) {
      if (step.find("fill") != nullptr) {
        continue;
      }
      const std::string name = kernel_name(step, subject, settings, shape);
      if (std::ranges::count(kernels, name) == 0) {
        kernels.push_back(name);
      }
    }
  }
  if (kernels.empty()) {
    settings.at("launch").fail("no kernel is launched");
  }
  return kernels;
}

Invocation make_invocation(const config::SubjectConfig& subject, const json::Value& settings,
                           const config::ShapeConfig& shape,
                           const std::vector<compile::Signature>& signatures, int multiprocessors) {
  const config::Numbers numbers = config::numbers_of(subject, settings, shape, multiprocessors);
  Invocation invocation;
  invocation.buffers = lay_out_buffers(settings.find("buffers"), shape, subject.types, numbers);

  const std::vector<std::string> kernels = launched_kernels(subject, settings);
  ArgumentBinder binder(invocation.buffers, numbers);
  for (const json::Value& step : launch_steps(settings)) {
    if (step.find("fill") != nullptr) {
      invocation.steps.emplace_back(read_fill(step, invocation.buffers, numbers));
      continue;
    }
    device::Launch launch = read_geometry(step, numbers);
    launch.entry = kernel_name(step, subject, settings, shape);
    const std::size_t index = std::ranges::find(kernels, launch.entry) - kernels.begin();
    launch.arguments = binder.bind(step.at("args"), signatures.at(index), launch.entry);
    invocation.steps.emplace_back(std::move(launch));
  }
  for (std::size_t i = 0; i < invocation.buffers.size(); ++i) {
    if (!invocation.buffers[i].output.empty() && !binder.may_write(i)) {
      settings.at("launch").fail(fmt::format(
          "no launch passes the output {} to a parameter that can write it; check the order of "
          "\"args\", or set \"in_place\" in \"buffers\"",
          invocation.buffers[i].output));
    }
  }
  return invocation;
}

}  // namespace numoracle::frontends
