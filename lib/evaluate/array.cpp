#include "evaluate/array.hpp"

#include <algorithm>
#include <limits>

#include "support/parallel.hpp"

namespace numoracle::evaluate {
namespace {

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

bool is_within(double index, std::int64_t extent) {
  return index >= 0 && index < extent;
}

}  // namespace

void in_parts(std::int64_t count, std::int64_t cost,
              const std::function<void(std::int64_t, std::int64_t)>& body) {
  constexpr std::int64_t part_cost = 1 << 15;
  const std::int64_t part = std::max<std::int64_t>(part_cost / std::max<std::int64_t>(cost, 1), 1);
  if (count > part) {
    parallel_for((count + part - 1) / part, [&](std::size_t index, int) {
      const std::int64_t first = static_cast<std::int64_t>(index) * part;
      body(first, std::min(first + part, count));
    });
  } else if (count > 0) {
    body(0, count);
  }
}

Array Array::unmade_view(const ir::Node& view, const Array& operand) {
  Array result = operand.reshaped(view.shape);
  result.size_ = element_count(view.shape);
  result.view_ = &view;
  return result;
}

const double* Array::run(std::int64_t first, std::int64_t count,
                         std::vector<double>& buffer) const {
  if (view_ == nullptr) {
    return data() + first;
  }
  const ir::Strided& strided = view_->as<ir::Strided>();
  buffer.resize(count);
  read_strided(data() + strided.offset, view_->shape, strided.strides, first, buffer);
  return buffer.data();
}

Lines::Lines(const Shape& shape, int axis)
    : outer(element_count({shape.begin(), shape.begin() + axis})),
      length(shape[axis]),
      inner(element_count({shape.begin() + axis + 1, shape.end()})) {}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  Shape strides = row_major_strides(from);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    strides[axis] = from[axis] == 1 ? 0 : strides[axis];
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

void read_strided(const double* source, const Shape& shape, const Shape& strides,
                  std::int64_t first, std::span<double> values) {
  const std::int64_t row_length = shape.empty() ? 1 : shape.back();
  const std::int64_t step = shape.empty() ? 0 : strides.back();
  for (std::int64_t done = 0; done < std::ssize(values);) {
    std::int64_t offset = 0;
    std::int64_t position = first + done;
    const std::int64_t run =
        std::min(row_length - position % row_length, std::ssize(values) - done);
    for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
      offset += position % shape[axis] * strides[axis];
    }
    for (std::int64_t i = 0; i < run; ++i) {
      values[done + i] = source[offset + i * step];
    }
    done += run;
  }
}

Array view(const ir::Node& node, const Array& operand) {
  const Array result(node.shape);
  const ir::Strided& strided = node.as<ir::Strided>();
  in_parts(result.size(), 1, [&](std::int64_t first, std::int64_t last) {
    read_strided(operand.data() + strided.offset, node.shape, strided.strides, first,
                 result.part(first, last));
  });
  return result;
}

Array concat(const ir::Node& node, const Arrays& operands) {
  const Array result(node.shape);
  const Lines lines(node.shape, node.axis());
  const std::int64_t row = lines.length * lines.inner;
  in_parts(lines.outer, row, [&](std::int64_t first, std::int64_t last) {
    double* target = result.data() + first * row;
    for (std::int64_t outer = first; outer < last; ++outer) {
      for (const Array& operand : operands) {
        const std::int64_t count = operand.shape()[node.axis()] * lines.inner;
        target = std::copy_n(operand.data() + outer * count, count, target);
      }
    }
  });
  return result;
}

Array gather(const ir::Node& node, const Array& values, const Array& indices) {
  const Array result(node.shape);
  const Lines lines(node.shape, node.axis());
  const std::int64_t extent = values.shape()[node.axis()];
  in_parts(result.size(), 1, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      const double index = indices.data()[i];
      result.data()[i] = no_value;
      if (is_within(index, extent)) {
        const std::int64_t outer = i / (lines.length * lines.inner);
        const std::int64_t line = outer * extent + static_cast<std::int64_t>(index);
        result.data()[i] = values.data()[line * lines.inner + i % lines.inner];
      }
    }
  });
  return result;
}

Array take(const ir::Node& node, const Array& table, const Array& indices) {
  const Array result(node.shape);
  const Lines rows(table.shape(), 0);
  in_parts(indices.size(), rows.inner, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      const double index = indices.data()[i];
      double* target = result.data() + i * rows.inner;
      if (is_within(index, rows.length)) {
        std::copy_n(table.data() + static_cast<std::int64_t>(index) * rows.inner, rows.inner,
                    target);
      } else {
        std::fill_n(target, rows.inner, no_value);
      }
    }
  });
  return result;
}

Array scatter(const ir::Node& node, const Array& base, const Array& indices, const Array& values) {
  const Array result(node.shape);
  std::copy_n(base.data(), base.size(), result.data());
  const Lines lines(node.shape, node.axis());
  const std::int64_t count = indices.shape()[node.axis()];
  const bool adds = node.traits().accumulates;
  in_parts(lines.outer * lines.inner, count, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t line = first; line < last; ++line) {
      const auto place = [&](std::int64_t length, std::int64_t k) {
        return (line / lines.inner * length + k) * lines.inner + line % lines.inner;
      };
      std::int64_t k = 0;
      for (; k < count && is_within(indices.data()[place(count, k)], lines.length); ++k) {
        const auto index = static_cast<std::int64_t>(indices.data()[place(count, k)]);
        double& target = result.data()[place(lines.length, index)];
        target = adds ? target + values.data()[place(count, k)] : values.data()[place(count, k)];
      }
      for (std::int64_t i = 0; k < count && i < lines.length; ++i) {
        result.data()[place(lines.length, i)] = no_value;
      }
    }
  });
  return result;
}

}  // namespace numoracle::evaluate
