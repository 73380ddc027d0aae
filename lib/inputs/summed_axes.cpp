#include "inputs/summed_axes.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

namespace numoracle::inputs {
namespace {

struct SummedAxes {
  std::int64_t length = 0;  // This is the greatest extent among the axes.
  Axes axes;

  void add(const SummedAxes& more) {
    length = std::max(length, more.length);
    axes.insert(more.axes.begin(), more.axes.end());
  }

  void keep_longer(const SummedAxes& other) {
    if (other.length > length) {
      *this = other;
    }
  }
};

class AxisTracer {
 public:
  AxisTracer(const ir::Program& program, const Vanishings& candidates, Vanishing wanted)
      : nodes_(program.nodes), candidates_(candidates), wanted_(wanted) {}

  SummedAxes terms_of(const ir::Node& sum) {
    if (sum.op != ir::Op::matmul) {
      return trace(sum.operands[0], sum.axis(), 0);
    }
    SummedAxes found = trace(sum.operands[0], rank(sum.operands[0]) - 1, 0);
    found.keep_longer(trace(sum.operands[1], rank(sum.operands[1]) - 2, 0));
    return found;
  }

 private:
  // An unrolled loop can be far deeper than the stack, and its far end says nothing new.
  static constexpr int deepest = 200;

  int rank(ir::NodeId id) const { return static_cast<int>(nodes_[id].shape.size()); }

  SummedAxes trace(ir::NodeId id, int axis, int depth) {
    if (axis < 0 || nodes_[id].shape[axis] < 2 || depth > deepest) {
      return {};
    }
    const auto known = known_.find({id, axis});
    return known != known_.end() ? known->second : known_[{id, axis}] = follow(id, axis, depth + 1);
  }

  // Follows a run of `count` elements, `stride` apart, into each axis of the node that it crosses.
  SummedAxes trace_run(ir::NodeId id, std::int64_t stride, std::int64_t count, int depth) {
    const Shape strides = row_major_strides(nodes_[id].shape);
    SummedAxes found;
    for (int axis = 0; axis < rank(id); ++axis) {
      if (stride < strides[axis] * nodes_[id].shape[axis] &&
          stride * (count - 1) >= strides[axis]) {
        found.keep_longer(trace(id, axis, depth));
      }
    }
    return found;
  }

  SummedAxes follow(ir::NodeId id, int axis, int depth) {
    using enum ir::Op;
    const ir::Node& node = nodes_[id];
    // Operands broadcast, so their axes line up from the end.
    const auto operand = [&](std::size_t which) {
      const ir::NodeId source = node.operands[which];
      return trace(source, axis - rank(id) + rank(source), depth);
    };
    SummedAxes found;
    if (node.op == input) {
      const auto candidate = candidates_.find(id);
      const bool is_wanted = candidate != candidates_.end() && candidate->second == wanted_;
      return is_wanted ? SummedAxes{node.shape[axis], {{id, axis}}} : found;
    }
    if (node.op == reshape || node.op == view) {
      const Shape strides =
          node.op == view ? node.as<ir::Strided>().strides : row_major_strides(node.shape);
      return trace_run(node.operands[0], std::abs(strides[axis]), node.shape[axis], depth);
    }
    if (node.op == take) {
      const int indexed = rank(node.operands[1]);
      return trace(node.operands[0], std::max(axis - indexed + 1, 0), depth);
    }
    if (node.op == multiply || node.op == fma) {
      found = operand(0);
      found.keep_longer(operand(1));
    } else if (node.op == add || node.op == subtract || node.op == where || node.op == concat) {
      for (std::size_t which = node.op == where ? 1 : 0; which < node.operands.size(); ++which) {
        found.add(operand(which));
      }
    } else if (node.traits().category == ir::OpClass::mark || node.op == negate || node.op == abs ||
               node.op == divide || node.op == power || node.op == gather) {
      found = operand(0);
    }
    return found;
  }

  const std::vector<ir::Node>& nodes_;
  const Vanishings& candidates_;
  Vanishing wanted_;
  std::map<std::pair<ir::NodeId, int>, SummedAxes> known_;
};

}  // namespace

Axes longest_summed_axes(const ir::Program& program, const Vanishings& candidates) {
  AxisTracer multiples(program, candidates, Vanishing::at_zero);
  AxisTracer exponentials(program, candidates, Vanishing::at_minus_infinity);
  SummedAxes longest;
  for (const ir::Node& node : program.nodes) {
    if (node.traits().accumulates && (node.op == ir::Op::matmul || ir::works_on_lines(node.op))) {
      const SummedAxes found =
          (node.traits().takes_logits ? exponentials : multiples).terms_of(node);
      found.length == longest.length ? longest.add(found) : longest.keep_longer(found);
    }
  }
  return longest.axes;
}

}  // namespace numoracle::inputs
