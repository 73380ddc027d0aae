// Bounds the leaves, and the steps that move values without changing them.
#include <algorithm>
#include <array>
#include <numeric>

#include "calculus/elementwise.hpp"
#include "oracle/form.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

Bounds read_input(const Call& call) {
  const Doubles numbers(call.size);
  call.data.inputs[call.node().as<ir::PortIndex>().index].read(call.first, numbers.span());
  constexpr double exact_below = 0x1p53;  // An f64 does not hold every integer from here on.
  Bounds value = Bounds::exactly(numbers);
  if (call.step.held != Format::i64 || all_within(value, exact_below - 1)) {
    return value;
  }
  value = Bounds::unset(call.size);
  for (std::size_t i = 0; i < call.size; ++i) {
    const double number = numbers[i];
    value.set(i, std::abs(number) < exact_below ? Interval{number, number}
                                                : call.origin().lost(Loss::range));
  }
  return value;
}

Bounds make_constant(const Call& call) {
  return Bounds::exactly(Doubles(call.size, call.step.number));
}

Bounds make_arange(const Call& call) {
  const Doubles numbers(call.size);
  std::iota(numbers.data(), numbers.data() + call.size, static_cast<double>(call.first));
  return {numbers, numbers};
}

NUMORACLE_VECTORISED
void copy_run(const double* __restrict source, std::int64_t stride, std::int64_t count,
              double* __restrict target) {
  if (stride == 0) {
    std::fill_n(target, count, *source);
  } else if (stride == 1) {
    std::copy_n(source, count, target);
  } else {
    for (std::int64_t i = 0; i < count; ++i) {
      target[i] = source[i * stride];
    }
  }
}

// The outer indices are counted up, since dividing them out would cost more than copying the short
// runs of a window does.
Doubles viewed(const Call& call, const Doubles& source) {
  constexpr std::int64_t short_run = 8;
  const std::vector<Axis>& axes = call.step.axes;
  const Axis inner = axes.back();
  const auto size = static_cast<std::int64_t>(call.size);
  std::int64_t skipped = call.first % inner.extent;
  std::int64_t start =
      call.step.offset + source_position(axes, call.first - skipped) - call.operands[0].first;
  if (skipped + size <= inner.extent && inner.stride == 1) {
    return source.slice(start + skipped, size);
  }
  std::array<std::int64_t, max_rank> index{};
  std::int64_t run = call.first / inner.extent;
  for (std::size_t axis = axes.size() - 1; axis-- > 0; run /= axes[axis].extent) {
    index[axis] = run % axes[axis].extent;
  }
  Doubles result(size);
  for (std::int64_t done = 0; done < size; skipped = 0) {
    const std::int64_t count = std::min(inner.extent - skipped, size - done);
    const double* from = &source[start + skipped * inner.stride];
    if (count < short_run) {
      for (std::int64_t i = 0; i < count; ++i) {
        result[done + i] = from[i * inner.stride];
      }
    } else {
      copy_run(from, inner.stride, count, &result[done]);
    }
    done += count;
    for (std::size_t axis = axes.size() - 1; axis-- > 0; index[axis] = 0) {
      start += axes[axis].stride;
      if (++index[axis] < axes[axis].extent) {
        break;
      }
      start -= axes[axis].extent * axes[axis].stride;
    }
  }
  return result;
}

Bounds bound_view(const Call& call) {
  const Bounds& x = call.operands[0];
  Bounds result{viewed(call, x.lo)};
  result.hi = x.is_exact() ? result.lo : viewed(call, x.hi);
  result.finite = x.finite || all_finite(result);
  return result;
}

// Lanes may hold different copies of a row's statistic, so only shared errors keep their names.
Form linearise_broadcast(const Call& call, const Bounds& /*result*/) {
  Form form = shared_part(form_of(call.operands[0]));
  form.centre = viewed(call, form.centre);
  form.rest = viewed(call, form.rest);
  for (FormTerm& term : form.terms) {
    term.coefficient = viewed(call, term.coefficient);
    term.span *= call.step.axes.back().extent;
  }
  return form;
}

Bounds bound_concat(const Call& call) {
  const std::size_t width = call.step.row;
  const std::size_t rows = call.size / width;
  Bounds result = Bounds::unset(call.size);
  std::size_t column = 0;
  for (const Bounds& part : call.operands) {
    const std::size_t count = part.size() / rows;
    for (std::size_t row = 0; count > 0 && row < rows; ++row) {
      std::copy_n(&part.lo[row * count], count, &result.lo[row * width + column]);
      std::copy_n(&part.hi[row * count], count, &result.hi[row * width + column]);
    }
    column += count;
    result.finite = result.finite && part.finite;
  }
  return result;
}

Bounds bound_gather(const Call& call) {
  const std::size_t picks = call.step.size / call.step.parts;
  Bounds result = Bounds::unset(call.size);
  for (std::size_t i = 0; i < call.size; ++i) {
    const auto entry = [&](std::size_t k) {
      return call.operands[0][i / picks * call.step.row + k];
    };
    result.set(i, looked_up(call.origin(), entry, call.step.row, call.operands[1][i]));
  }
  return result;
}

Bounds bound_take(const Call& call) {
  const Bounds& table = call.operands[0];
  const std::size_t width = call.step.row;
  Bounds result = Bounds::unset(call.size);
  for (std::size_t i = 0; i < call.size; ++i) {
    const auto entry = [&](std::size_t k) { return table[k * width + i % width]; };
    result.set(i,
               looked_up(call.origin(), entry, table.size() / width, call.operands[1][i / width]));
  }
  return result;
}

}  // namespace

const Rule input{read_input};
const Rule constant{.bound = make_constant, .is_constant = true};
const Rule arange{make_arange};
const Rule view{.bound = bound_view, .is_view = true};
const Rule broadcast{
    .bound = bound_view, .linearise = linearise_broadcast, .flow = Flow::repeated, .is_view = true};
const Rule concat{bound_concat};
const Rule gather{bound_gather};
const Rule take{bound_take};

}  // namespace numoracle::oracle::rules
