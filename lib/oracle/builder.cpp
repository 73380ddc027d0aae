#include "oracle/builder.hpp"

#include <algorithm>

#include "oracle/rules/rules.hpp"

namespace numoracle::oracle {
namespace {

Format common_format(Format a, Format b) {
  for (const Format format : {a, b, Format::f32}) {
    if (holds(format, a) && holds(format, b)) {
      return format;
    }
  }
  return Format::f64;
}

// Returns the fewest axes that visit the same elements. There is always at least one.
std::vector<Axis> merged_axes(const Shape& shape, const Shape& strides) {
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) {
      continue;
    }
    if (!axes.empty() && axes.back().stride == shape[i] * strides[i]) {
      axes.back() = {axes.back().extent * shape[i], strides[i]};
    } else {
      axes.push_back({shape[i], strides[i]});
    }
  }
  return axes.empty() ? std::vector<Axis>{{1, 1}} : axes;
}

// Counts the equal parts of a view that each read only the same part of its operand.
std::int64_t independent_parts(const std::vector<Axis>& axes, std::int64_t offset,
                               std::int64_t operand_size) {
  std::int64_t least = offset;
  std::int64_t most = offset;
  for (std::size_t i = 1; i < axes.size(); ++i) {
    const std::int64_t reach = (axes[i].extent - 1) * axes[i].stride;
    (reach < 0 ? least : most) += reach;
  }
  const Axis outer = axes.front();
  const bool keeps_parts =
      outer.extent * outer.stride == operand_size && least >= 0 && most < outer.stride;
  return keeps_parts ? outer.extent : 1;
}

// Tells whether the view does no more than repeat each element of its operand.
bool repeats_elements(const std::vector<Axis>& axes, std::int64_t operand_size) {
  const bool has_all =
      axes.size() == 1 ? operand_size == 1 : axes.size() == 2 && axes[0] == Axis{operand_size, 1};
  return has_all && axes.back().stride == 0;
}

}  // namespace

bool holds(Format wide, Format narrow) {
  const FormatInfo& outer = info(wide);
  const FormatInfo& inner = info(narrow);
  if (wide == narrow || wide == Format::f64) {
    return true;
  }
  if (outer.lowest > inner.lowest || outer.max < inner.max) {
    return false;
  }
  if (!inner.is_float) {
    return !outer.is_float || inner.max <= std::ldexp(1.0, outer.precision);
  }
  return outer.is_float && outer.precision >= inner.precision &&
         smallest_subnormal(wide) <= smallest_subnormal(narrow);
}

Format operand_format(const Step& step) {
  return step.has_named_format ? step.held : Format::f32;
}

std::int64_t leading_size(const Shape& shape, std::size_t axes) {
  return element_count(Shape(shape.begin(), shape.begin() + static_cast<std::ptrdiff_t>(axes)));
}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  const Shape own = row_major_strides(from);
  Shape strides(to.size(), 0);
  for (std::size_t i = 0; i < from.size(); ++i) {
    strides[to.size() - from.size() + i] = from[i] == 1 ? 0 : own[i];
  }
  return strides;
}

void StepBuilder::begin(ir::NodeId node, const DeclaredArithmetic& arithmetic) {
  node_ = node;
  arithmetic_ = arithmetic;
}

Shaped StepBuilder::compute(const Rule& rule, const std::vector<Shaped>& operands,
                            const Shape& shape) {
  Step step{.rule = &rule, .node = node_, .arithmetic = arithmetic_};
  for (const Shaped& x : operands) {
    step.operands.push_back(x.id);
  }
  step.size = element_count(shape);
  step.parts = step.size;
  // An ideal result stands in for a rounded one, so its readers must not round it instead.
  step.held = arithmetic_.is_ideal ? Format::boolean : arithmetic_.format;
  step.is_flushed = arithmetic_.flush_below > 0;
  steps_.push_back(std::move(step));
  return {static_cast<StepId>(steps_.size() - 1), shape};
}

Shaped StepBuilder::pick(const Rule& rule, const std::vector<Shaped>& operands, const Shape& shape,
                         std::size_t first_value) {
  Shaped result = compute(rule, operands, shape);
  Step& step = steps_.back();
  step.held = steps_[operands[first_value].id].held;
  step.never_wider = true;
  step.has_named_format = true;
  step.is_flushed = true;
  Format rounded = Format::boolean;
  bool may_be_rounded = false;
  for (std::size_t i = first_value; i < operands.size(); ++i) {
    const Step& source = steps_[operands[i].id];
    step.held = common_format(step.held, source.held);
    step.never_wider = step.never_wider && source.never_wider;
    step.has_named_format = step.has_named_format && source.has_named_format;
    step.is_flushed = step.is_flushed && source.is_flushed;
    step.carried =
        common_format(step.carried, rule.is_view ? source.carried : carried_format(source));
    rounded = common_format(rounded, source.rounded_to.value_or(operand_format(source)));
    may_be_rounded = may_be_rounded || source.rounded_to;
  }
  step.rounded_to = may_be_rounded ? std::optional(rounded) : std::nullopt;
  return result;
}

Shaped StepBuilder::settle(const Rule& rule, const std::vector<Shaped>& operands,
                           const Shape& shape, Format format) {
  Shaped result = compute(rule, operands, shape);
  steps_.back().held = format;
  steps_.back().never_wider = true;
  steps_.back().has_named_format = true;
  steps_.back().is_flushed = false;
  return result;
}

Shaped StepBuilder::constant(double value) {
  Format held = Format::f64;
  // Narrow formats are tried first, so that a literal widens nothing that it is merged with.
  for (const Format format : {Format::e2m1, Format::e5m2, arithmetic_.format}) {
    if (held == Format::f64 && round_to(value, Conversion{format}) == value) {
      held = format;
    }
  }
  Shaped result = settle(rules::constant, {}, {}, held);
  steps_.back().number = value;
  steps_.back().is_flushed = value == 0 || std::abs(value) >= smallest_normal(Format::f32);
  return narrowed(result, arithmetic_);
}

Shaped StepBuilder::one_of(const Shaped& first, const Shaped& second) {
  return pick(rules::one_of_two, {first, second}, first.shape);
}

Shaped StepBuilder::derived(Derivation kind, const Rule& rule, const Shaped& x,
                            const DeclaredArithmetic& arithmetic) {
  const auto key = std::tuple(kind, x.id, arithmetic.format, arithmetic.math, arithmetic.is_ideal);
  const auto [entry, is_new] = derived_.try_emplace(key, static_cast<StepId>(steps_.size()));
  if (is_new) {
    const DeclaredArithmetic own = std::exchange(arithmetic_, arithmetic);
    kind == Derivation::flushed ? pick(rule, {x}, x.shape) : compute(rule, {x}, x.shape);
    steps_.back().is_flushed = arithmetic.flush_below > 0;
    if (kind == Derivation::narrowed) {
      steps_.back().rounded_to = steps_[x.id].rounded_to;
    }
    arithmetic_ = own;
  }
  return {entry->second, x.shape};
}

Format StepBuilder::carried_format(const Step& step) const {
  const bool is_exact = arithmetic_.is_ideal || !info(arithmetic_.format).is_float;
  return step.never_wider || is_exact ? step.carried
                                      : common_format(step.carried, arithmetic_.format);
}

Shaped StepBuilder::narrowed(const Shaped& x, const DeclaredArithmetic& arithmetic) {
  const Step& step = steps_[x.id];
  const auto is_held = [&](Format format) { return holds(arithmetic.format, format); };
  const bool is_kept =
      !info(arithmetic.format).is_float || (is_held(step.held) && is_held(carried_format(step)));
  return is_kept ? x : derived(Derivation::narrowed, rules::narrow, x, arithmetic);
}

Shaped StepBuilder::flushed(const Shaped& x) {
  const Step& step = steps_[x.id];
  const bool may_flush = !step.is_flushed && info(step.held).is_float &&
                         smallest_subnormal(step.held) < arithmetic_.flush_below;
  return may_flush ? derived(Derivation::flushed, rules::flush, x, arithmetic_) : x;
}

Shaped StepBuilder::operand(const Shaped& x) {
  return flushed(narrowed(x, arithmetic_));
}

Shaped StepBuilder::reciprocal(const Shaped& x) {
  return derived(Derivation::reciprocal, rules::reciprocal, x, arithmetic_);
}

Shaped StepBuilder::view(const Shaped& x, const Shape& shape, const Shape& strides,
                         std::int64_t offset) {
  const std::vector<Axis> axes = merged_axes(shape, strides);
  const std::int64_t operand_size = steps_[x.id].size;
  if (offset == 0 && axes == std::vector<Axis>{{operand_size, 1}}) {
    return {x.id, shape};
  }
  const auto [entry, is_new] =
      views_.try_emplace({x.id, offset, axes}, static_cast<StepId>(steps_.size()));
  if (is_new) {
    pick(repeats_elements(axes, operand_size) ? rules::broadcast : rules::view, {x}, shape);
    Step& step = steps_.back();
    step.axes = axes;
    step.offset = offset;
    step.parts = independent_parts(axes, offset, operand_size);
    step.row = shape.empty() ? 1 : shape.back();
  }
  return {entry->second, shape};
}

Shaped StepBuilder::broadcast(const Shaped& x, const Shape& shape) {
  return view(x, shape, broadcast_strides(x.shape, shape), 0);
}

Shaped StepBuilder::swap_with_last(const Shaped& x, int axis) {
  Shape shape = x.shape;
  Shape strides = row_major_strides(shape);
  std::swap(shape[axis], shape.back());
  std::swap(strides[axis], strides.back());
  return view(x, shape, strides, 0);
}

}  // namespace numoracle::oracle
