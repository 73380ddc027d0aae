#include "oracle/rules/epilogue.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "calculus/sums.hpp"

namespace numoracle::oracle::rules {
namespace {

using ir::NodeId;
using ir::Op;

// Tells whether a kernel may leave the magnitudes of the node's operand as they are.
bool only_rearranges(const ir::Node& node) {
  const bool is_optional_mark = node.traits().category == ir::OpClass::mark && node.op != Op::cast;
  return is_optional_mark || node.op == Op::reshape || node.op == Op::view || node.op == Op::negate;
}

// A value with several readers has to exist as it is, so nothing is folded into it.
std::optional<NodeId> only_reader(const ir::Program& program, NodeId id) {
  std::optional<NodeId> found;
  for (NodeId reader = id + 1; reader < std::ssize(program.nodes); ++reader) {
    const auto reads = std::ranges::count(program.nodes[reader].operands, id);
    if (reads > (found ? 0 : 1)) {
      return std::nullopt;
    }
    found = reads > 0 ? reader : found;
  }
  return found;
}

bool follows_contraction(const ir::Program& program, NodeId last) {
  std::vector<bool> follows(last + 1);
  for (NodeId id = 0; id <= last; ++id) {
    const ir::Node& node = program.nodes[id];
    follows[id] = node.op == Op::matmul ||
                  std::ranges::any_of(node.operands, [&](NodeId from) { return follows[from]; });
  }
  return follows[last];
}

// What is known of the numbers other than zero that a node holds. At first there are none.
struct HeldNumbers {
  Interval sizes{infinity, 0};
  double quantum = infinity;
  bool are_powers_of_two = true;

  void add(double x) {
    if (x != 0) {
      sizes = hull(sizes, {std::abs(x), std::abs(x)});
      quantum = smaller(quantum, quantum_of({x, x}));
      are_powers_of_two = are_powers_of_two && has_no_fraction(x);
    }
  }
};

// Only inputs and literals are read. Any other value is not known until its own step has run.
std::optional<HeldNumbers> held_numbers(const Call& call, NodeId id) {
  const ir::Program& program = call.steps.program;
  const ir::Node& node = program.nodes[id];
  if (only_rearranges(node)) {
    return held_numbers(call, node.operands[0]);
  }
  HeldNumbers numbers;
  if (node.op == Op::constant) {
    numbers.add(node.as<ir::Literal>().value);
    return numbers;
  }
  if (node.op != Op::input) {
    return std::nullopt;
  }
  const int index = node.as<ir::PortIndex>().index;
  if (const std::optional<double> scalar = program.inputs[index].value) {
    numbers.add(*scalar);
    return numbers;
  }
  const Tensor& tensor = call.data.inputs[index];
  constexpr std::int64_t piece = 4096;
  for (std::int64_t first = 0; first < tensor.size(); first += piece) {
    const Doubles values(std::min(piece, tensor.size() - first));
    tensor.read(first, values.span());
    std::ranges::for_each(values.span(), [&](double x) { numbers.add(x); });
  }
  return numbers;
}

}  // namespace

Epilogue epilogue_of(const Call& call) {
  constexpr Epilogue may_round{.quantum = 0};
  const ir::Program& program = call.steps.program;
  Epilogue epilogue;
  Interval scale{1, 1};  // The value so far is the accumulator times a power of two in this range.
  NodeId value = call.step.node;
  while (const std::optional<NodeId> reader = only_reader(program, value)) {
    const ir::Node& node = program.nodes[*reader];
    const bool is_first = node.operands[0] == value;
    value = *reader;
    if (only_rearranges(node)) {
      continue;
    }
    const bool scales = node.op == Op::multiply || (node.op == Op::divide && is_first);
    if (!scales && node.op != Op::add && node.op != Op::subtract) {
      break;
    }
    const NodeId other = node.operands[is_first ? 1 : 0];
    // A gate that comes from another product is not known in time to be folded in.
    if (scales && follows_contraction(program, other)) {
      break;
    }
    const std::optional<HeldNumbers> numbers = held_numbers(call, other);
    if (!numbers || (scales && !numbers->are_powers_of_two)) {
      return may_round;
    }
    const Interval sizes = numbers->sizes;
    if (!scales) {
      epilogue = {smaller(numbers->quantum / scale.hi, epilogue.quantum),
                  epilogue.size + sizes.hi / scale.lo};
    } else if (node.op == Op::multiply) {
      scale = {scale.lo * sizes.lo, scale.hi * sizes.hi};
    } else {
      scale = {scale.lo / sizes.hi, scale.hi / sizes.lo};
    }
  }
  return epilogue;
}

}  // namespace numoracle::oracle::rules
