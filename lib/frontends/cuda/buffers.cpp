#include "frontends/cuda/buffers.hpp"

#include <algorithm>
#include <numeric>

#include "config/expression.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::frontends {
namespace {

BufferLayout dense(const std::string& name, Format format, const Shape& shape) {
  return {.name = name,
          .format = format,
          .shape = shape,
          .strides = row_major_strides(shape),
          .start = poison(format)};
}

Shape read_extents(const json::Value& list, const config::Numbers& numbers) {
  Shape extents;
  for (const json::Value& extent : list.array()) {
    extents.push_back(config::evaluate_integer(extent, numbers, 0, config::max_subject_bytes));
  }
  if (extents.size() > max_rank) {
    list.fail(fmt::format("the limit is {} axes", max_rank));
  }
  return extents;
}

// Each axis must step over all of those with smaller strides.
bool elements_overlap(const BufferLayout& buffer) {
  std::vector<std::size_t> axes(buffer.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return buffer.strides[axis]; });
  std::int64_t reach = 0;
  for (const std::size_t axis : axes) {
    if (buffer.shape[axis] > 1 && buffer.strides[axis] <= reach) {
      return true;
    }
    reach += (buffer.shape[axis] - 1) * buffer.strides[axis];
  }
  return false;
}

void read_layout(const json::Value& entry, const config::Numbers& numbers, BufferLayout& buffer) {
  if (const json::Value* strides = entry.find("strides")) {
    buffer.strides = read_extents(*strides, numbers);
    if (buffer.strides.size() != buffer.shape.size()) {
      strides->fail(fmt::format("{} has the shape {}, so it needs {} strides", buffer.name,
                                to_string(buffer.shape), buffer.shape.size()));
    }
    if (element_count(buffer.shape) > 0 && elements_overlap(buffer)) {
      strides->fail(fmt::format("with the shape {}, the strides {} make elements overlap",
                                to_string(buffer.shape), to_string(buffer.strides)));
    }
  }
  if (const json::Value* offset = entry.find("offset")) {
    buffer.offset = config::evaluate_integer(*offset, numbers, 0, config::max_subject_bytes);
  }
  if (const json::Value* fill = entry.find("fill")) {
    if (!buffer.writable || !buffer.input.empty()) {
      fill->fail(fmt::format("{} starts as an input, so it cannot be filled", buffer.name));
    }
    buffer.start = element_bytes(config::evaluate_number(*fill, numbers), buffer.format);
  }
  if (const json::Value* clobbered = entry.find("clobbered")) {
    buffer.writable = buffer.writable || clobbered->boolean();
  }
  if (const json::Value* symbol = entry.find("symbol")) {
    if (!buffer.output.empty() || symbol->string().empty()) {
      symbol->fail("'symbol' goes on an input or a scratch buffer, and names a variable");
    }
    buffer.symbol = symbol->string();
  }
  if (buffer.bytes() > config::max_subject_bytes) {
    entry.fail(
        fmt::format("this buffer is past the limit of {} MiB", config::max_subject_bytes >> 20));
  }
}

void put_in_place(std::vector<BufferLayout>& buffers, const std::string& name,
                  const json::Value& target) {
  const auto output = buffers.begin() + find_buffer(buffers, name, target);
  BufferLayout& input = buffers[find_buffer(buffers, target.string(), target)];
  if (output->output != name || input.input.empty() || !input.output.empty()) {
    target.fail("'in_place' goes on an output, and names an input that no other output overwrites");
  }
  if (input.format != output->format ||
      element_count(input.shape) != element_count(output->shape)) {
    target.fail(fmt::format("{} is {}{} but {} is {}{}, so they cannot share a buffer", name,
                            name_of(output->format), to_string(output->shape), input.name,
                            name_of(input.format), to_string(input.shape)));
  }
  input.output = name;
  input.writable = true;
  buffers.erase(output);
}

void add_scratch(std::vector<BufferLayout>& buffers, const std::string& name,
                 const json::Value& entry, const std::map<std::string, Format>& types,
                 const config::Numbers& numbers) {
  if (std::ranges::count(buffers, name, &BufferLayout::name) > 0) {
    entry.fail(fmt::format("the reference declares {}, and so gives its format and shape", name));
  }
  const Format format = config::read_format(entry.at("format"), types);
  const Shape shape = read_extents(entry.at("shape"), numbers);
  try {
    element_count(shape);
  } catch (const InputError& error) {
    entry.fail(error.what());
  }
  buffers.push_back(dense(name, format, shape));
  buffers.back().writable = true;
}

}  // namespace

std::vector<std::byte> element_bytes(double value, Format format) {
  const Tensor element = Tensor::from_values(format, {}, {&value, 1});
  return {element.bytes().begin(), element.bytes().end()};
}

std::size_t find_buffer(const std::vector<BufferLayout>& buffers, const std::string& name,
                        const json::Value& place) {
  std::vector<std::string> names;
  for (const BufferLayout& buffer : buffers) {
    if (!name.empty() && (buffer.name == name || buffer.output == name)) {
      return &buffer - buffers.data();
    }
    names.push_back(buffer.name);
  }
  place.fail(fmt::format("'{}' is not a tensor of the reference or a scratch buffer{}", name,
                         suggestion(name, names)));
}

std::vector<BufferLayout> lay_out_buffers(const json::Value* entries,
                                          const config::ShapeConfig& shape,
                                          const std::map<std::string, Format>& types,
                                          const config::Numbers& numbers) {
  std::vector<BufferLayout> buffers;
  for (const ir::Port& port : shape.program.inputs) {
    BufferLayout& buffer = buffers.emplace_back(dense(port.name, port.format, port.shape));
    if (port.value) {
      buffer.start = element_bytes(*port.value, port.format);
    } else {
      buffer.input = port.name;
    }
  }
  for (const ir::Port& port : shape.program.outputs) {
    BufferLayout& buffer = buffers.emplace_back(dense(port.name, port.format, port.shape));
    buffer.output = port.name;
    buffer.writable = true;
  }
  if (entries == nullptr) {
    return buffers;
  }
  for (const auto& [name, entry] : entries->object()) {
    entry.allow_keys(
        {"in_place", "clobbered", "fill", "format", "shape", "strides", "offset", "symbol"});
    if (entry.find("format") != nullptr || entry.find("shape") != nullptr) {
      add_scratch(buffers, name, entry, types, numbers);
    }
    if (const json::Value* target = entry.find("in_place")) {
      put_in_place(buffers, name, *target);
    }
    read_layout(entry, numbers, buffers[find_buffer(buffers, name, entry)]);
  }
  return buffers;
}

}  // namespace numoracle::frontends
