#include "oracle/rules/gemm.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "calculus/matmul.hpp"

namespace numoracle::oracle::rules {
namespace {

// A slab of b stays in the first-level cache while the rows of a, in the second, stream past it.
constexpr std::size_t slab_depth = 192;
constexpr std::size_t slab_width = 16;
constexpr std::size_t strip_width = 16 * slab_width;  // A strip's slabs are read from b together.
constexpr std::size_t a_stride = slab_depth + 8;  // The padding keeps rows in different cache sets.
constexpr std::size_t row_group = 12;             // Every block height divides this.

std::size_t padded(std::size_t size, std::size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

NUMORACLE_VECTORISED [[gnu::flatten]] void read_run(const double* lo, const double* hi,
                                                    std::size_t count,
                                                    Representative representative,
                                                    double* __restrict numbers) {
  for (std::size_t i = 0; i < count; ++i) {
    const Interval x{lo[i], hi[i]};
    const double size = aligned_magnitude(x, representative.least);
    double number = representative.kind == Representative::Kind::middle ? middle(x) : size;
    number = representative.kind == Representative::Kind::radius ? radius(x) : number;
    numbers[i] = is_finite(x) ? number : 0;
  }
}

NUMORACLE_VECTORISED [[gnu::flatten]] void read_magnitudes(const double* values, std::size_t count,
                                                           double least,
                                                           double* __restrict numbers) {
  for (std::size_t i = 0; i < count; ++i) {
    numbers[i] = aligned_magnitude({values[i], values[i]}, least);
  }
}

// Every tile reads all of b, which is most often an input: plain finite numbers.
void read_run(const Matrix& matrix, std::size_t start, std::size_t count, double* numbers) {
  const Bounds& source = matrix.intervals;
  const double* lo = source.lo.data() + start;
  const bool is_plain = source.is_exact() && source.finite;
  if (is_plain && matrix.representative.kind == Representative::Kind::middle) {
    std::copy_n(lo, count, numbers);
  } else if (is_plain && matrix.representative.kind == Representative::Kind::magnitude) {
    read_magnitudes(lo, count, matrix.representative.least, numbers);
  } else {
    read_run(lo, source.hi.data() + start, count, matrix.representative, numbers);
  }
}

// A slab's results go here. `least` and `greatest` are null unless prefix sums are followed.
struct Results {
  double* sums;
  double* least;
  double* greatest;
};

template <int lanes>
struct Vectors {
  using Type [[gnu::vector_size(lanes * sizeof(double)), gnu::may_alias]] = double;
};

// `height` rows by two vectors of results stay in registers for the whole depth of a slab.
template <int lanes, int height, bool follows_prefixes>
[[gnu::always_inline]] inline void multiply_block(const double* a, const double* b,
                                                  std::size_t depth, Results results,
                                                  std::size_t start) {
  using Vector = typename Vectors<lanes>::Type;
  const auto at = [start](double* values, int i) {
    return reinterpret_cast<Vector*>(values + start + i / 2 * slab_width + i % 2 * lanes);
  };
  constexpr int count = 2 * height;
  Vector sums[count];
  Vector least[count];
  Vector greatest[count];
  for (int i = 0; i < count; ++i) {
    sums[i] = *at(results.sums, i);
    if constexpr (follows_prefixes) {
      least[i] = *at(results.least, i);
      greatest[i] = *at(results.greatest, i);
    }
  }
  for (std::size_t k = 0; k < depth; ++k) {
    const auto* columns = reinterpret_cast<const Vector*>(b + k * slab_width);
    for (int i = 0; i < count; ++i) {
      sums[i] += a[i / 2 * a_stride + k] * columns[i % 2];
      if constexpr (follows_prefixes) {
        least[i] = least[i] < sums[i] ? least[i] : sums[i];
        greatest[i] = greatest[i] > sums[i] ? greatest[i] : sums[i];
      }
    }
  }
  for (int i = 0; i < count; ++i) {
    *at(results.sums, i) = sums[i];
    if constexpr (follows_prefixes) {
      *at(results.least, i) = least[i];
      *at(results.greatest, i) = greatest[i];
    }
  }
}

template <int lanes, int height, bool follows_prefixes>
NUMORACLE_VECTORISED void multiply_slab(const double* a, const double* b, std::size_t rows,
                                        std::size_t depth, Results results) {
  for (std::size_t row = 0; row < rows; row += height) {
    for (std::size_t column = 0; column < slab_width; column += 2 * lanes) {
      multiply_block<lanes, height, follows_prefixes>(a + row * a_stride, b + column, depth,
                                                      results, row * slab_width + column);
    }
  }
}

bool has_wide_registers() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512vl");
#else
  return false;
#endif
}

// Uses the tallest block that fits in 32 registers of 8 lanes, or in 16 of 4.
void multiply_slab(const double* a, const double* b, std::size_t rows, std::size_t depth,
                   Results results) {
  if (results.least == nullptr) {
    return has_wide_registers() ? multiply_slab<8, 6, false>(a, b, rows, depth, results)
                                : multiply_slab<4, 6, false>(a, b, rows, depth, results);
  }
  return has_wide_registers() ? multiply_slab<8, 4, true>(a, b, rows, depth, results)
                              : multiply_slab<4, 2, true>(a, b, rows, depth, results);
}

// Reads rows `first` onward of one strip of b, as slabs one after another.
void read_strip(const Matrix& b, Extents extents, std::size_t first, std::size_t depth,
                std::size_t column, double* slabs) {
  const std::size_t width = std::min(strip_width, extents.columns - column);
  double row[strip_width] = {};
  for (std::size_t k = 0; k < depth; ++k) {
    const std::size_t at = (first + k) * extents.columns + column;
    // The processor does not foresee the jump to the next row.
    for (std::size_t i = 0; k + 2 < depth && i < width; i += 8) {
      __builtin_prefetch(b.intervals.lo.data() + at + 2 * extents.columns + i);
    }
    read_run(b, at, width, row);
    for (std::size_t start = 0; start < width; start += slab_width) {
      std::memcpy(slabs + start * slab_depth + k * slab_width, row + start,
                  slab_width * sizeof(double));
    }
  }
}

// Results are kept slab by slab, each with padded rows, until they are complete.
void accumulate(const Matrix& a, const Matrix& b, Extents extents, Results results) {
  const std::size_t rows = padded(extents.rows, row_group);
  const Doubles a_block(rows * a_stride);
  std::ranges::fill(a_block.span().subspan(extents.rows * a_stride), 0.0);
  const Doubles slabs(strip_width * slab_depth);
  for (std::size_t first = 0; first < extents.inner; first += slab_depth) {
    const std::size_t depth = std::min(slab_depth, extents.inner - first);
    for (std::size_t row = 0; row < extents.rows; ++row) {
      read_run(a, row * extents.inner + first, depth, &a_block[row * a_stride]);
    }
    for (std::size_t column = 0; column < extents.columns; column += slab_width) {
      if (column % strip_width == 0) {
        read_strip(b, extents, first, depth, column, slabs.data());
      }
      const auto place = [start = column * rows](double* values) {
        return values != nullptr ? values + start : nullptr;
      };
      multiply_slab(a_block.data(), &slabs[column % strip_width * slab_depth], rows, depth,
                    {place(results.sums), place(results.least), place(results.greatest)});
    }
  }
}

Doubles zeros_by_slab(Extents extents) {
  return {padded(extents.rows, row_group) * padded(extents.columns, slab_width), 0};
}

Doubles row_major(const Doubles& by_slab, Extents extents) {
  const std::size_t rows = padded(extents.rows, row_group);
  Doubles result(extents.rows * extents.columns);
  for (std::size_t row = 0; row < extents.rows; ++row) {
    for (std::size_t column = 0; column < extents.columns; column += slab_width) {
      std::copy_n(&by_slab[column * rows + row * slab_width],
                  std::min(slab_width, extents.columns - column),
                  &result[row * extents.columns + column]);
    }
  }
  return result;
}

// One column, as in a depthwise convolution, would fill a sixteenth of a slab.
Doubles times_column(const Matrix& a, const Matrix& b, Extents extents) {
  const Doubles rows(extents.rows * extents.inner);
  const Doubles column(extents.inner);
  read_run(a, 0, rows.size(), rows.data());
  read_run(b, 0, column.size(), column.data());
  Doubles sums(extents.rows);
  for (std::size_t row = 0; row < extents.rows; ++row) {
    sums[row] = std::transform_reduce(column.data(), column.data() + column.size(),
                                      rows.data() + row * extents.inner, 0.0);
  }
  return sums;
}

}  // namespace

Doubles multiply(const Matrix& a, const Matrix& b, Extents extents) {
  if (extents.columns == 1) {
    return times_column(a, b, extents);
  }
  const Doubles sums = zeros_by_slab(extents);
  accumulate(a, b, extents, {sums.data(), nullptr, nullptr});
  return row_major(sums, extents);
}

Doubles multiply(const Matrix& a, const Matrix& b, Extents extents, Bounds& prefix_range) {
  const Doubles sums = zeros_by_slab(extents);
  const Bounds range{zeros_by_slab(extents), zeros_by_slab(extents)};
  accumulate(a, b, extents, {sums.data(), range.lo.data(), range.hi.data()});
  prefix_range = {row_major(range.lo, extents), row_major(range.hi, extents)};
  return row_major(sums, extents);
}

}  // namespace numoracle::oracle::rules
