// Makes the step of a matrix product, and finds the format in which a tensor core would multiply.
#include "oracle/builder.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle {
namespace {

// Returns the format that a tensor core is handed. A computed value is an f32 unless the reference
// names its format.
Format operand_format(const Step& step) {
  return step.has_named_format ? step.held : Format::f32;
}

bool is_eight_bit(Format format) {
  return info(format).is_float && (holds(Format::e4m3, format) || holds(Format::e5m2, format));
}

// Returns the narrowest format that tensor cores take and that holds both operands.
Format unit_format(Format a, Format b) {
  if (is_eight_bit(a) && is_eight_bit(b)) {
    return a == Format::e5m2 ? a : Format::e4m3;
  }
  for (const Format format : {Format::bf16, Format::f16}) {
    if (holds(format, a) && holds(format, b)) {
      return format;
    }
  }
  return Format::tf32;
}

// In integers and in f64, tensor cores compute as ordinary units do.
bool may_truncate(const ir::Node& node) {
  const Format accumulator = node.accumulation().format;
  return node.as<ir::Contraction>().unit == ir::MatmulUnit::tensor_core &&
         info(accumulator).is_float && accumulator != Format::f64;
}

}  // namespace

Shaped lower_matmul(StepBuilder& build, const ir::Node& node, std::vector<Shaped> operands,
                    double late_divisor) {
  Shaped& a = operands[0];
  Shaped& b = operands[1];
  const bool is_ideal = build.arithmetic().is_ideal;
  const Format format = may_truncate(node) && !is_ideal
                            ? unit_format(operand_format(build[a.id]), operand_format(build[b.id]))
                            : Format::f64;
  for (Shaped* x : {&a, &b}) {
    if (format == Format::tf32 && !holds(format, operand_format(build[x->id]))) {
      *x = build.pick(rules::to_tf32, {*x}, x->shape);
    }
  }
  const Shape& shape = node.shape;
  Shape a_shape = shape;
  a_shape.back() = a.shape.back();
  a = build.broadcast(a, a_shape);
  if (operands.size() > 2) {
    operands[2] = build.broadcast(operands[2], shape);
  }

  const Shaped result = build.compute(rules::matmul, operands, shape);
  Step& step = build[result.id];
  step.held = is_ideal ? step.held : node.accumulation().format;
  step.unit_format = format;
  step.late_divisor = late_divisor;
  step.whole_operand = 1;
  step.row = a_shape.back();
  step.parts = leading_size(shape, shape.size() - 1);
  const Shape strides = broadcast_strides(b.shape, shape);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    step.axes.push_back({shape[i], i + 2 < shape.size() ? strides[i] : 0});
  }
  return build.narrowed(result, build.arithmetic());
}

}  // namespace numoracle::oracle
