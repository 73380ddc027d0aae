// Matrix products, on ordinary units or on tensor cores.
#include <algorithm>

#include "oracle/form.hpp"
#include "oracle/rules/gemm.hpp"
#include "oracle/rules/rules.hpp"
#include "oracle/rules/sums.hpp"

namespace numoracle::oracle::rules {
namespace {

// With A = Σ|a·b| + |init| and S the largest partial sum, the rounding error is at most
//   min(of_terms·A + of_partial_sum·S, by_depth·A) + underflow.
struct Cost {
  double of_terms = 0;
  double of_partial_sum = 0;
  double by_depth = 0;
  double underflow = 0;
};

bool has_init(const Call& call) {
  return call.operands.size() > 2;
}

// Each product may round, and the rest is a sum.
Cost scalar_cost(const Call& call, const Arithmetic& accumulator) {
  const Arithmetic& arithmetic = call.step.arithmetic;
  const double terms = static_cast<double>(call.step.row) + (has_init(call) ? 1 : 0);
  const double product = accumulator.unit == 0 ? 0 : std::max(arithmetic.unit, accumulator.unit);
  const double additions = growth(accumulator.unit, std::max(terms - 1, 0.0));
  const double underflow = accumulator.unit == 0 ? 0 : arithmetic.floor + accumulator.floor;
  return {.of_terms = product * (1 + additions),
          .of_partial_sum = additions,
          .by_depth = (1 + product) * (1 + growth(accumulator.unit, depth_of(call, terms))) - 1,
          .underflow = terms * (underflow + 2 * accumulator.flush_below)};
}

// An instruction truncates its K products and the accumulator, each by less than 2^-F of the
// largest, and then its result. That is a share c of |accumulator| + Σ|its products|. Over all
// instructions the products add up to A. The first finds no accumulator, nor does the first of each
// further split of K, which pays for the addition that joins it.
Cost tensor_core_cost(const Call& call, const Arithmetic& accumulator, const TensorCore& core) {
  const auto inner = static_cast<double>(call.step.row);
  const double instructions = std::ceil(inner / core.block);
  const double aligning = (core.block + 1) * std::ldexp(1.0, -core.fraction_bits);
  const double storing = std::max(std::ldexp(1.0, 1 - core.result_bits), accumulator.unit);
  const double share = aligning + storing * (1 + aligning);
  const double later = growth(share, std::max(instructions - 1, 0.0));
  const double adding_init = has_init(call) ? accumulator.unit : 0;  // If it is added last.
  const double depth = std::min(depth_of(call, inner + 1), instructions) + 1;
  const double smallest = 2 * accumulator.floor + accumulator.flush_below;
  return {.of_terms = share * (1 + later) * (1 + adding_init),
          .of_partial_sum = (1 + later) * (1 + adding_init) - 1,
          .by_depth = growth(share, depth),
          .underflow = (inner + 2 * instructions) * smallest};
}

bool uses_tensor_cores(const Call& call) {
  return call.step.unit_format != Format::f64;
}

// The worst of each term over the models that the profile lists. Libraries take small shapes off
// the tensor cores, so ordinary units are always among them.
Cost cost_of(const Call& call, const Arithmetic& accumulator) {
  Cost worst = scalar_cost(call, accumulator);
  if (!uses_tensor_cores(call)) {
    return worst;
  }
  for (const TensorCore& core : call.profile().tensor_cores.at(call.step.unit_format)) {
    const Cost cost = tensor_core_cost(call, accumulator, core);
    worst = {std::max(worst.of_terms, cost.of_terms),
             std::max(worst.of_partial_sum, cost.of_partial_sum),
             std::max(worst.by_depth, cost.by_depth), std::max(worst.underflow, cost.underflow)};
  }
  return worst;
}

// A tensor core aligns to the exponent that a subnormal is stored with: the smallest normal's.
Reading magnitudes_of(const Call& call, std::size_t operand) {
  const Format held = call.operand_step(operand).held;
  const bool lifts = uses_tensor_cores(call) && info(held).is_float;
  return {Reading::Kind::magnitude, lifts ? smallest_normal(held) : 0};
}

bool has_width(const Value& x) {
  return !x.is_exact() && !std::ranges::equal(x.lo.span(), x.hi.span());
}

double largest_finite(const Value& x) {
  double largest = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    largest = is_finite(x[i]) ? larger(largest, magnitude(x[i])) : largest;
  }
  return largest;
}

// The rows of `a` that meet one matrix of `b`.
struct Block {
  Value a;
  Value b;
  Value init;
  Extents extents;
};

// How far the exact product moves as the operands range over their intervals.
Array inherited_error(const Call& call, const Block& block, const Value& init,
                      const Matrix& a_sizes, const Matrix& b_sizes) {
  Array error = has_init(call) ? map_numbers([](Interval x) { return radius(x); }, init) : init.lo;
  if (has_width(block.a)) {
    error = sum_of(error, multiply({block.a, {Reading::Kind::radius}}, b_sizes, block.extents));
  }
  if (has_width(block.b)) {
    error = sum_of(error, multiply(a_sizes, {block.b, {Reading::Kind::radius}}, block.extents));
  }
  return error;
}

// A product may be rounded to a working format of less range than the accumulator's. Unless none
// can overflow there, all of them together must fit.
//
// Until an online softmax has met its maximum and divided, any of its weights may be 1.
double limit_on_products(const Call& call, const Arithmetic& accumulator, const Block& block) {
  const double weights = call.step.late_divisor;
  if (weights > 0 &&
      weights * std::max(largest_finite(block.a), largest_finite(block.b)) > accumulator.max) {
    return 0;
  }
  const double max = call.step.arithmetic.max;
  const bool is_safe =
      max >= accumulator.max || largest_finite(block.a) * largest_finite(block.b) <= max;
  return is_safe ? infinity : max;
}

// In any order, no partial sum outgrows the products of one sign, which add up to (A + |sum|)/2.
// If each covers consecutive k, it is also the difference of two prefix sums.
Value bound_block(const Call& call, const Arithmetic& accumulator, const Block& block) {
  const Matrix a{block.a, {}};
  const Matrix b{block.b, {}};
  const Matrix a_sizes{block.a, magnitudes_of(call, 0)};
  const Matrix b_sizes{block.b, magnitudes_of(call, 1)};
  const bool is_contiguous = call.node().as<ir::Contraction>().order == ir::Order::contiguous;
  Value prefixes;
  const Array sums =
      is_contiguous ? multiply(a, b, block.extents, prefixes) : multiply(a, b, block.extents);
  const Array sizes = multiply(a_sizes, b_sizes, block.extents);
  const Array spreads =
      is_contiguous ? map_numbers([](Interval x) { return x.hi - x.lo; }, prefixes) : sizes;

  const double own = accumulator.unit == 0 ? 0 : static_cast<double>(call.step.row + 4) * 0x1p-52;
  const auto formula = [accumulator, own, cost = cost_of(call, accumulator),
                        limit = limit_on_products(call, accumulator, block)](
                           double sum, double size, double spread, double inherited,
                           Interval init) {
    const double terms = (size + magnitude(init)) * (1 + own);
    const double partial_sum =
        smaller((size + std::abs(sum)) / 2, spread) + magnitude(init) + inherited + own * terms;
    const double rounding =
        smaller(cost.of_terms * terms + cost.of_partial_sum * partial_sum, cost.by_depth * terms);
    const double error = rounding + own * terms + (terms > 0 ? cost.underflow : 0);
    const double centre = sum + middle(init);
    const bool in_range =
        both(smaller(partial_sum, terms) + error <= accumulator.max, size <= limit);
    return accumulator.flushed(
        {centre - error - inherited, in_range ? centre + error + inherited : infinity});
  };
  const auto finite_part = [](Interval x) { return is_finite(x) ? x : Interval{}; };
  const Value init = block.init.finite ? block.init : map_intervals(finite_part, block.init);
  return map_intervals(formula, sums, sizes, spreads,
                       inherited_error(call, block, init, a_sizes, b_sizes), init);
}

// The places along k, for each row of a or column of b, that hold something other than a number.
using Places = std::vector<std::vector<std::size_t>>;

Places extreme_places(const Value& x, std::size_t lines, std::size_t width, bool by_column) {
  Places places(lines);
  for (std::size_t i = 0; !x.finite && i < x.size(); ++i) {
    if (!is_finite(x[i])) {
      places[by_column ? i % width : i / width].push_back(by_column ? i / width : i % width);
    }
  }
  return places;
}

Interval extreme_product(const Call& call, Interval a, Interval b) {
  if (is_uncertified(a) || is_uncertified(b)) {
    return is_uncertified(a) ? a : b;
  }
  return at_extremes(call, a, b, std::multiplies());
}

void mend_block(const Call& call, const Block& block, Value& result) {
  const auto [rows, inner, columns] = block.extents;
  const Places in_rows = extreme_places(block.a, rows, inner, false);
  const Places in_columns = extreme_places(block.b, columns, columns, true);
  for (std::size_t i = 0; i < result.size(); ++i) {
    const std::size_t row = i / columns;
    const std::size_t column = i % columns;
    Interval extreme = non_finite_sum(call, block.init[i], {});
    for (const auto* places : {&in_rows[row], &in_columns[column]}) {
      for (auto k = places->begin(); k != places->end() && !std::isnan(extreme.lo); ++k) {
        const Interval term =
            extreme_product(call, block.a[row * inner + *k], block.b[*k * columns + column]);
        extreme = non_finite_sum(call, extreme, term);
      }
    }
    // The result so far is that of the finite terms, which may overflow against an infinity.
    if (!is_finite(result[i]) && !std::isnan(extreme.lo)) {
      result.set(i, call.lost(Loss::range));
    } else if (!is_finite(extreme)) {
      result.set(i, extreme);
    }
  }
}

// Step::axes ends with the rows of one batch, which share a matrix of b, and the columns.
Block block_at(const Call& call, std::size_t done) {
  const std::vector<Axis>& axes = call.step.axes;
  const std::size_t inner = call.step.row;
  const std::size_t columns = axes.back().extent;
  const std::size_t batch_rows = axes[axes.size() - 2].extent;
  const std::size_t position = call.first + done;
  const std::size_t rows =
      std::min(batch_rows - position / columns % batch_rows, (call.size - done) / columns);
  const std::size_t b_start = source_position(axes, static_cast<std::int64_t>(position));
  const Array zeros = has_init(call) ? Array() : Array(rows * columns, 0);
  return {call.operands[0].slice(done / columns * inner, rows * inner),
          call.operands[1].slice(b_start, inner * columns),
          has_init(call) ? call.operands[2].slice(done, rows * columns) : Value{zeros, zeros},
          {rows, inner, columns}};
}

Value bound_matmul(const Call& call) {
  const Arithmetic accumulator = accumulator_of(call);
  Value result;
  for (std::size_t done = 0; done < call.size;) {
    const Block block = block_at(call, done);
    Value part = bound_block(call, accumulator, block);
    if (!block.a.finite || !block.b.finite || !block.init.finite || !all_finite(part)) {
      mend_block(call, block, part);
    }
    if (part.size() == call.size) {
      return part;
    }
    if (done == 0) {
      result = Value::unset(call.size);
    }
    std::ranges::copy(part.lo.span(), &result.lo[done]);
    std::ranges::copy(part.hi.span(), &result.hi[done]);
    result.finite = result.finite && part.finite;
    done += part.size();
  }
  return result;
}

}  // namespace

const Rule matmul{.bound = bound_matmul, .accumulates = true, .wants_large_tiles = true};

}  // namespace numoracle::oracle::rules
