#include "frontends/cuda/buffers.hpp"

#include <algorithm>
#include <numeric>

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

Shape buffer_extents(const Extents& list, const config::Numbers& numbers) {
  Shape extents;
  for (const config::Formula& extent : list.value) {
    extents.push_back(extent.integer(numbers, 0, config::max_subject_bytes));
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

void apply_layout(const BufferSettings& entry, const config::Numbers& numbers,
                  BufferLayout& buffer) {
  if (entry.strides) {
    const config::ConfigPlace& place = entry.strides->place;
    buffer.strides = buffer_extents(*entry.strides, numbers);
    if (buffer.strides.size() != buffer.shape.size()) {
      place.fail(fmt::format("{} has the shape {}, so it needs {} strides", buffer.name,
                             to_string(buffer.shape), buffer.shape.size()));
    }
    if (element_count(buffer.shape) > 0 && elements_overlap(buffer)) {
      place.fail(fmt::format("with the shape {}, the strides {} make elements overlap",
                             to_string(buffer.shape), to_string(buffer.strides)));
    }
  }
  if (entry.offset) {
    buffer.offset = entry.offset->integer(numbers, 0, config::max_subject_bytes);
  }
  if (entry.fill) {
    if (!buffer.writable || !buffer.input.empty()) {
      entry.fill->place().fail(
          fmt::format("{} starts as an input, so it cannot be filled", buffer.name));
    }
    buffer.start = element_bytes(entry.fill->number(numbers), buffer.format);
  }
  buffer.writable = buffer.writable || entry.clobbered;
  if (entry.symbol) {
    if (!buffer.output.empty() || entry.symbol->value.empty()) {
      entry.symbol->place.fail(
          "'symbol' goes on an input or a scratch buffer, and names a variable");
    }
    buffer.symbol = entry.symbol->value;
  }
  if (buffer.bytes() > config::max_subject_bytes) {
    entry.name.place.fail(
        fmt::format("this buffer is past the limit of {} MiB", config::max_subject_bytes >> 20));
  }
}

void put_in_place(std::vector<BufferLayout>& buffers, const std::string& name,
                  const config::Placed<std::string>& target) {
  const auto output = buffers.begin() + find_buffer(buffers, {name, target.place});
  BufferLayout& input = buffers[find_buffer(buffers, target)];
  if (output->output != name || input.input.empty() || !input.output.empty()) {
    target.place.fail(
        "'in_place' goes on an output, and names an input that no other output overwrites");
  }
  if (input.format != output->format ||
      element_count(input.shape) != element_count(output->shape)) {
    target.place.fail(fmt::format("{} is {}{} but {} is {}{}, so they cannot share a buffer", name,
                                  name_of(output->format), to_string(output->shape), input.name,
                                  name_of(input.format), to_string(input.shape)));
  }
  input.output = name;
  input.writable = true;
  buffers.erase(output);
}

void add_scratch(std::vector<BufferLayout>& buffers, const BufferSettings& entry,
                 const config::Numbers& numbers) {
  const auto& [name, place] = entry.name;
  if (std::ranges::count(buffers, name, &BufferLayout::name) > 0) {
    place.fail(fmt::format("the reference declares {}, and so gives its format and shape", name));
  }
  const Shape shape = buffer_extents(entry.scratch->shape, numbers);
  try {
    element_count(shape);
  } catch (const InputError& error) {
    place.fail(error.what());
  }
  buffers.push_back(dense(name, entry.scratch->format, shape));
  buffers.back().writable = true;
}

}  // namespace

std::vector<std::byte> element_bytes(double value, Format format) {
  const Tensor element = Tensor::from_values(format, {}, {&value, 1});
  return {element.bytes().begin(), element.bytes().end()};
}

std::size_t find_buffer(const std::vector<BufferLayout>& buffers,
                        const config::Placed<std::string>& wanted) {
  const auto& [name, place] = wanted;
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

std::vector<BufferLayout> lay_out_buffers(const std::vector<BufferSettings>& entries,
                                          const config::ShapeConfig& shape,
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
  for (const BufferSettings& entry : entries) {
    if (entry.scratch) {
      add_scratch(buffers, entry, numbers);
    }
    if (entry.in_place) {
      put_in_place(buffers, entry.name.value, *entry.in_place);
    }
    apply_layout(entry, numbers, buffers[find_buffer(buffers, entry.name)]);
  }
  return buffers;
}

}  // namespace numoracle::frontends
