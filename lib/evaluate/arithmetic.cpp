// The operations that compute, in f64.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "evaluate/array.hpp"
#include "ir/scalar.hpp"
#include "support/vectorised.hpp"

namespace numoracle::evaluate {
namespace {

using ir::Node;
using ir::Op;
using ir::plain_value;

constexpr double infinity = std::numeric_limits<double>::infinity();

using Operands = std::array<const double*, 3>;

template <Op op>
void apply_each(const Operands& in, std::span<double> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    out[i] = plain_value(op, in[0][i], in[1][i], in[2][i]);
  }
}

// The common operations each get a loop of their own, which vectorises.
void apply(const Node& node, const Operands& in, std::span<double> out) {
  switch (node.op) {
    case Op::add:
      return apply_each<Op::add>(in, out);
    case Op::subtract:
      return apply_each<Op::subtract>(in, out);
    case Op::multiply:
      return apply_each<Op::multiply>(in, out);
    case Op::divide:
      return apply_each<Op::divide>(in, out);
    case Op::abs:
      return apply_each<Op::abs>(in, out);
    case Op::where:
      return apply_each<Op::where>(in, out);
    case Op::function:
      std::transform(in[0], in[0] + out.size(), out.begin(),
                     [&](double x) { return plain_value(node.function, x); });
      return;
    default:
      for (std::size_t i = 0; i < out.size(); ++i) {
        out[i] = plain_value(node.op, in[0][i], in[1][i], in[2][i]);
      }
  }
}

double total(std::span<const double> line) {
  return std::accumulate(line.begin(), line.end(), 0.0);
}

template <Op op>
double extreme(std::span<const double> line) {
  return std::accumulate(line.begin(), line.end(), op == Op::maximum ? -infinity : infinity,
                         [](double a, double b) { return plain_value(op, a, b, 0); });
}

double variance(std::span<double> line) {
  const double mean = total(line) / line.size();
  for (double& x : line) {
    x = (x - mean) * (x - mean);
  }
  return total(line) / line.size();
}

// Subtracts the largest element from each, and returns it. An infinite one is left in place.
double shift(std::span<double> line) {
  const double largest = extreme<Op::maximum>(line);
  const double by = std::isinf(largest) ? 0 : largest;
  for (double& x : line) {
    x -= by;
  }
  return by;
}

double log_of_total_exp(std::span<const double> line) {
  return std::log(std::accumulate(line.begin(), line.end(), 0.0,
                                  [](double sum, double x) { return sum + std::exp(x); }));
}

// Replaces a line with its indices, largest value first. NaN counts as largest, as in PyTorch.
void rank(std::span<double> line) {
  std::multimap<std::pair<bool, double>, double> order;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const bool is_number = !std::isnan(line[i]);
    order.emplace(std::pair(is_number, is_number ? -line[i] : 0), i);
  }
  std::ranges::transform(order, line.begin(), [](const auto& entry) { return entry.second; });
}

// The result of a reduction, which may overwrite the line.
double reduce(Op op, std::span<double> line) {
  switch (op) {
    case Op::sum:
      return total(line);
    case Op::mean:
      return total(line) / line.size();
    case Op::var:
      return variance(line);
    case Op::amax:
      return extreme<Op::maximum>(line);
    case Op::amin:
      return extreme<Op::minimum>(line);
    default: {
      const double by = shift(line);
      return by + log_of_total_exp(line);
    }
  }
}

// Replaces a line with its result, which for a reduction is the first element.
void transform_line(Op op, std::vector<double>& line) {
  switch (op) {
    case Op::log_softmax: {
      shift(line);
      const double log_total = log_of_total_exp(line);
      std::ranges::for_each(line, [&](double& x) { x -= log_total; });
      break;
    }
    case Op::softmax: {
      shift(line);
      std::ranges::for_each(line, [](double& x) { x = std::exp(x); });
      const double sum = total(line);
      std::ranges::for_each(line, [&](double& x) { x /= sum; });
      break;
    }
    case Op::cumsum:
      std::partial_sum(line.begin(), line.end(), line.begin());
      break;
    case Op::cummax:
      std::partial_sum(line.begin(), line.end(), line.begin(),
                       [](double a, double b) { return plain_value(Op::maximum, a, b, 0); });
      break;
    case Op::top_k:
      rank(line);
      break;
    default:
      line.assign(1, reduce(op, line));
  }
}

// Adds a[rows, depth] times b[depth, columns] to c, a panel of b at a time so that it stays cached.
NUMORACLE_VECTORISED
void multiply_add(const double* a, const double* b, double* c, std::int64_t rows,
                  std::int64_t depth, std::int64_t columns) {
  constexpr std::int64_t panel_width = 512;
  for (std::int64_t first = 0; first < columns; first += panel_width) {
    const std::int64_t width = std::min(panel_width, columns - first);
    for (std::int64_t k = 0; k < depth; ++k) {
      const double* __restrict from = b + k * columns + first;
      for (std::int64_t row = 0; row < rows; ++row) {
        double* __restrict to = c + row * columns + first;
        const double factor = a[row * depth + k];
        for (std::int64_t j = 0; j < width; ++j) {
          to[j] += factor * from[j];
        }
      }
    }
  }
}

// Where each matrix of the result's batch starts in one operand.
std::vector<std::int64_t> batch_offsets(const Shape& operand, const Shape& batch) {
  const Shape strides = broadcast_strides({operand.begin(), operand.end() - 2}, batch);
  const std::int64_t matrix = operand.back() * operand[operand.size() - 2];
  std::vector<std::int64_t> offsets(element_count(batch));
  for (std::int64_t i = 0; i < std::ssize(offsets); ++i) {
    const Shape index = unravel(i, batch);
    offsets[i] =
        matrix * std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
  }
  return offsets;
}

}  // namespace

Array elementwise(const Node& node, const Arrays& operands) {
  const Array result(node.shape);
  std::vector<Shape> strides;
  for (const Array& operand : operands) {
    strides.push_back(broadcast_strides(operand.shape(), node.shape));
  }
  in_parts(result.size(), 1, [&](std::int64_t first, std::int64_t last) {
    constexpr std::int64_t tile = 1024;
    std::array<std::array<double, tile>, 3> copies;
    for (; first < last; first += tile) {
      const std::span<double> out = result.part(first, std::min(first + tile, last));
      Operands in{};
      for (std::size_t i = 0; i < in.size(); ++i) {
        if (i >= operands.size()) {
          in[i] = in[0];
        } else if (operands[i].size() == result.size()) {
          in[i] = operands[i].data() + first;
        } else {
          read_strided(operands[i].data(), node.shape, strides[i], first,
                       {copies[i].data(), out.size()});
          in[i] = copies[i].data();
        }
      }
      apply(node, in, out);
    }
  });
  return result;
}

Array along_axis(const Node& node, const Array& operand) {
  const Array result(node.shape);
  const Lines lines(operand.shape(), node.axis);
  const std::int64_t kept = node.shape[node.axis];
  in_parts(lines.outer * lines.inner, lines.length, [&](std::int64_t first, std::int64_t last) {
    std::vector<double> line;
    for (std::int64_t i = first; i < last; ++i) {
      const auto place = [&](std::int64_t length, std::int64_t k) {
        return (i / lines.inner * length + k) * lines.inner + i % lines.inner;
      };
      line.resize(lines.length);
      for (std::int64_t k = 0; k < lines.length; ++k) {
        line[k] = operand.data()[place(lines.length, k)];
      }
      transform_line(node.op, line);
      for (std::int64_t k = 0; k < kept; ++k) {
        result.data()[place(kept, k)] = line[k];
      }
    }
  });
  return result;
}

Array matmul(const Node& node, const Arrays& operands) {
  const Array result(node.shape);
  if (result.size() == 0) {
    return result;
  }
  if (operands.size() == 3) {
    read_strided(operands[2].data(), node.shape, broadcast_strides(operands[2].shape(), node.shape),
                 0, result.part(0, result.size()));
  } else {
    std::fill_n(result.data(), result.size(), 0.0);
  }
  const Shape batch(node.shape.begin(), node.shape.end() - 2);
  const std::vector<std::int64_t> left = batch_offsets(operands[0].shape(), batch);
  const std::vector<std::int64_t> right = batch_offsets(operands[1].shape(), batch);
  const std::int64_t rows = node.shape[batch.size()];
  const std::int64_t columns = node.shape.back();
  const std::int64_t depth = operands[0].shape().back();

  constexpr std::int64_t band = 8;  // Rows that share one pass over the right operand.
  const std::int64_t bands = (rows + band - 1) / band;
  in_parts(std::ssize(left) * bands, depth * columns, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      const std::int64_t matrix = i / bands;
      const std::int64_t row = i % bands * band;
      multiply_add(operands[0].data() + left[matrix] + row * depth,
                   operands[1].data() + right[matrix],
                   result.data() + (matrix * rows + row) * columns, std::min(band, rows - row),
                   depth, columns);
    }
  });
  return result;
}

}  // namespace numoracle::evaluate
