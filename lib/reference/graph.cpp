#include "reference/graph.hpp"

#include <algorithm>
#include <cmath>

#include "ir/scalar.hpp"
#include "support/error.hpp"

namespace numoracle::reference {
namespace {

bool is_comparison(ir::Op op) {
  return op == ir::Op::less || op == ir::Op::less_equal || op == ir::Op::equal ||
         op == ir::Op::not_equal;
}

bool is_logical(ir::Op op) {
  return op == ir::Op::logical_and || op == ir::Op::logical_or || op == ir::Op::logical_not;
}

Domain widest_domain(const std::vector<Term>& terms) {
  Domain widest = Domain::boolean;
  for (const Term& term : terms) {
    widest = std::max(widest, term.domain);
  }
  return widest;
}

Domain result_domain(ir::Op op, const std::vector<Term>& operands) {
  const Domain widest = widest_domain(operands);
  if (is_comparison(op) || is_logical(op)) {
    return Domain::boolean;
  }
  if (op == ir::Op::power) {
    const bool whole = operands[0].known && operands[1].known && *operands[1].known >= 0;
    return whole ? std::max(widest, Domain::integer) : Domain::real;
  }
  if (op == ir::Op::divide) {
    return Domain::real;
  }
  return op == ir::Op::where ? widest : std::max(widest, Domain::integer);
}

std::optional<double> known_result(ir::Op op, const std::vector<Term>& operands) {
  double values[3] = {};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].known) {
      return std::nullopt;
    }
    values[i] = *operands[i].known;
  }
  return plain_value(op, values[0], values[1], values[2]);
}

}  // namespace

Domain domain_of(Format format) {
  if (format == Format::boolean) {
    return Domain::boolean;
  }
  return info(format).is_float ? Domain::real : Domain::integer;
}

Shape Graph::shape(const Term& term) const {
  return term.node ? nodes_[*term.node].shape : Shape{};
}

std::int64_t Graph::size(const Shape& shape) const {
  try {
    return element_count(shape);
  } catch (const InputError& error) {
    fail("{}", error.what());
  }
}

int Graph::axis(std::int64_t axis, int rank) const {
  if (axis < -rank || axis >= rank) {
    fail("there is no axis {} in a value with {} axes", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

ir::NodeId Graph::push(ir::Node node, Domain domain) {
  if (nodes_.size() == limits::nodes) {
    fail("the reference grows past the limit of {} operations", limits::nodes);
  }
  size(node.shape);
  node.where = where;
  node.math = plan.math;
  node.precision = plan.precision;
  if (domain != Domain::real) {
    node.precision = domain == Domain::boolean ? Format::boolean : Format::i64;
  }
  nodes_.push_back(std::move(node));
  return static_cast<ir::NodeId>(nodes_.size() - 1);
}

Term Graph::add(ir::Node node, const std::vector<Term>& operands, Domain domain) {
  // A whole number that meets real arithmetic is rounded like any other literal.
  const bool is_real = std::max(domain, widest_domain(operands)) == Domain::real;
  for (const Term& operand : operands) {
    if (operand.node) {
      node.operands.push_back(*operand.node);
    } else {
      const ir::Node constant{.op = ir::Op::constant, .value = *operand.known};
      node.operands.push_back(push(constant, is_real ? Domain::real : operand.domain));
    }
  }
  return {push(std::move(node), domain), domain, std::nullopt};
}

Term Graph::wrap(ir::Node node, const Term& operand) {
  node.shape = shape(operand);
  return add(std::move(node), {operand}, operand.domain);
}

ir::NodeId Graph::unreshaped(ir::NodeId id) const {
  while (nodes_[id].op == ir::Op::reshape) {
    id = nodes_[id].operands[0];
  }
  return id;
}

Term Graph::apply(ir::Op op, const std::vector<Term>& operands) {
  if (is_logical(op) && widest_domain(operands) != Domain::boolean) {
    fail("&, | and ~ take truth values; put each comparison in brackets, as in (a < b) & (c != 0)");
  }
  if (op == ir::Op::where && operands[0].domain != Domain::boolean) {
    fail("the condition of 'where' must be a truth value, such as mask != 0");
  }
  Domain domain = result_domain(op, operands);
  const std::optional<double> known = known_result(op, operands);
  if (known && domain != Domain::real && !(std::abs(*known) <= 0x1p53)) {
    domain = Domain::real;  // Too large to be exact.
  }
  // Real arithmetic stays as written, since a kernel may do it in its working format.
  const bool is_exact = std::max(domain, widest_domain(operands)) != Domain::real;
  if (known && (is_exact || (op == ir::Op::negate && !operands[0].node))) {
    return {std::nullopt, domain, is_exact ? *known + 0.0 : *known};
  }
  if (op == ir::Op::power && !operands[1].node && *operands[1].known == 2) {
    return apply(ir::Op::multiply, {operands[0], operands[0]});
  }
  ir::Node node{.op = op};
  for (const Term& operand : operands) {
    node.shape = broadcast_shape(node.shape, shape(operand));
  }
  Term result = add(std::move(node), operands, domain);
  result.known = known;
  return result;
}

Term Graph::apply(ir::Function function, const Term& operand) {
  Term result = add({.op = ir::Op::function, .shape = shape(operand), .function = function},
                    {operand}, Domain::real);
  if (operand.known) {
    result.known = plain_value(function, *operand.known);
  }
  return result;
}

Term Graph::floor_divide(const Term& dividend, const Term& divisor) {
  if (dividend.known && divisor.known) {
    if (*divisor.known == 0) {
      fail("division by zero");
    }
    saw_remainder_ = saw_remainder_ || std::fmod(*dividend.known, *divisor.known) != 0;
    return Term::integer(std::floor(*dividend.known / *divisor.known));
  }
  if (widest_domain({dividend, divisor}) == Domain::real || divisor.known.value_or(0) <= 0) {
    fail("on a tensor, // and % take integers and a fixed positive divisor");
  }
  // The half keeps the quotient clear of every integer, so that no rounding can change its floor.
  const Plan written = std::exchange(plan, {.precision = Format::f64});
  const Term quotient =
      apply(ir::Op::divide, {apply(ir::Op::add, {dividend, Term::real(0.5)}), divisor});
  plan = written;
  return add({.op = ir::Op::floor, .shape = shape(quotient)}, {quotient}, Domain::integer);
}

Term Graph::cast(const Term& operand, Conversion conversion, bool structural) {
  const Domain domain = domain_of(conversion.format);
  Term result = add({.op = ir::Op::cast,
                     .shape = shape(operand),
                     .conversion = conversion,
                     .structural = structural || domain != Domain::real},
                    {operand}, domain);
  if (operand.known) {
    result.known = round_to(*operand.known, conversion);
  }
  return result;
}

Term Graph::along_axis(ir::Node node, const Term& operand) {
  const ir::Op op = node.op;
  node.shape = shape(operand);
  if (op != ir::Op::softmax && op != ir::Op::log_softmax && op != ir::Op::cumsum &&
      op != ir::Op::cummax) {
    node.shape[node.axis] = 1;
  }
  const bool keeps_integers = op == ir::Op::sum || op == ir::Op::cumsum || op == ir::Op::cummax ||
                              op == ir::Op::amax || op == ir::Op::amin;
  if (keeps_integers && operand.domain != Domain::real) {
    node.accumulator = Format::i64;
    return add(std::move(node), {operand}, Domain::integer);
  }
  return add(std::move(node), {operand}, Domain::real);
}

Term Graph::matmul(ir::Node node, const std::vector<Term>& operands) {
  const Shape left = shape(operands[0]);
  const Shape right = shape(operands[1]);
  if (left.size() < 2 || right.size() < 2) {
    fail("matmul needs two axes or more on each side, but has {} and {}; v[:, None] adds one",
         to_string(left), to_string(right));
  }
  if (left.back() != right[right.size() - 2]) {
    fail("matmul of {} and {}: the inner extents {} and {} differ", to_string(left),
         to_string(right), left.back(), right[right.size() - 2]);
  }
  node.shape = broadcast_shape({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  node.shape.push_back(left[left.size() - 2]);
  node.shape.push_back(right.back());
  if (operands.size() == 3 && broadcast_shape(node.shape, shape(operands[2])) != node.shape) {
    fail("init has shape {}, but the product has {}", to_string(shape(operands[2])),
         to_string(node.shape));
  }
  const Domain domain = std::max(widest_domain(operands), Domain::integer);
  if (domain == Domain::integer) {
    node.accumulator = Format::i64;
  }
  return add(std::move(node), operands, domain);
}

}  // namespace numoracle::reference
