// The built-in functions that work along axes: reductions, scans, top-k and matmul.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "reference/builtins.hpp"

namespace numoracle::reference {
namespace {

// The indices are those that the kernel stored, so that whatever reads them tells of one choice.
Term largest_indices(Call& call, const Term& x, std::int64_t k) {
  Graph& graph = call.graph;
  ir::Node node{.op = ir::Op::top_k,
                .shape = graph.shape(x),
                .axis = graph.axis(call.integer("axis", -1), graph.rank(x)),
                .sorted = call.number("sorted", 1) != 0};
  if (call.is_none("axis") || node.axis != graph.rank(x) - 1) {
    graph.fail("this works on the last axis only; transpose or reshape first");
  }
  if (k > node.shape.back()) {
    graph.fail("cannot take the largest {} of {}", k, node.shape.back());
  }
  node.shape.back() = k;
  return mark_stored(graph, graph.add(node, {x}, Domain::integer), true);
}

Value topk(Call& call) {
  const Term x = call.term("x");
  const Term indices = largest_indices(call, x, call.positive("k"));
  return Value::of_items({call.graph.gather(x, indices, call.graph.rank(x) - 1), indices});
}

// The axes that a call names, in rising order.
std::vector<int> axes_of(const Call& call, int rank) {
  std::vector<int> axes;
  if (call.is_none("axis")) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }
  for (const std::int64_t axis : call.has("axis") ? call.integers("axis") : Shape{-1}) {
    axes.push_back(call.graph.axis(axis, rank));
  }
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) {
    call.graph.fail("an axis is named twice");
  }
  return axes;
}

// A reduction's result, without its axes if the call asks for that.
Term with_kept_axes(Call& call, const Term& result) {
  if (call.number("keepdims", 1) != 0) {
    return result;
  }
  Shape shape = call.graph.shape(result);
  const std::vector<int> axes = axes_of(call, call.graph.rank(result));
  for (const int axis : std::views::reverse(axes)) {
    shape.erase(shape.begin() + axis);
  }
  return call.graph.reshape(result, shape);
}

Value argmax(Call& call) {
  return with_kept_axes(call, largest_indices(call, call.term("x"), 1));
}

Value argmin(Call& call) {
  const Term negated = call.graph.apply(ir::Op::negate, {call.term("x")});
  return with_kept_axes(call, largest_indices(call, negated, 1));
}

ir::Node accumulation(const Call& call, ir::Op op) {
  ir::Node node{.op = op, .accumulator = call.graph.plan.precision};
  if (call.has("acc")) {
    node.accumulator = call.value("acc").as_working_format(call.graph.source());
  }
  if (call.has("depth")) {
    node.depth = call.positive("depth");
  }
  return node;
}

// Several axes are moved to the end and made one, and the result is moved back.
Term along_axis(Call& call, ir::Op op, bool reduces) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  ir::Node node = accumulation(call, op);
  const std::vector<int> axes = axes_of(call, graph.rank(x));
  if (axes.size() == 1) {
    node.axis = axes.front();
    return graph.along_axis(node, x);
  }
  std::vector<int> order(graph.rank(x));
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
  order.insert(order.end(), axes.begin(), axes.end());
  const Term moved = graph.transpose(x, order);
  Shape shape = graph.shape(moved);
  const auto named = shape.end() - std::ssize(axes);
  Shape rows(shape.begin(), named);
  node.axis = static_cast<int>(rows.size());
  rows.push_back(graph.size(Shape(named, shape.end())));
  if (reduces) {
    std::fill(named, shape.end(), 1);
  }
  const Term result = graph.reshape(graph.along_axis(node, graph.reshape(moved, rows)), shape);
  std::vector<int> back(order.size());
  for (int place = 0; place < std::ssize(order); ++place) {
    back[order[place]] = place;
  }
  return graph.transpose(result, back);
}

Value matmul(Call& call) {
  ir::Node node = accumulation(call, ir::Op::matmul);
  node.unit = call.word("unit") == "tensor_core" ? ir::Unit::tensor_core : ir::Unit::scalar;
  node.order = call.word("order") == "contiguous" ? ir::Order::contiguous : ir::Order::any;
  std::vector<Term> operands{call.term("a"), call.term("b")};
  if (call.has("init")) {
    operands.push_back(call.term("init"));
  }
  return call.graph.matmul(node, operands);
}

}  // namespace

void add_reductions(Builtins& table) {
  for (const ir::Op op :
       {ir::Op::sum, ir::Op::mean, ir::Op::var, ir::Op::amax, ir::Op::amin, ir::Op::logsumexp}) {
    table[std::string(ir::name_of({.op = op}))] = {
        {{"x", "axis", "acc", "depth", "keepdims"}, 1},
        [=](Call& call) { return with_kept_axes(call, along_axis(call, op, true)); }};
  }
  for (const ir::Op op : {ir::Op::softmax, ir::Op::log_softmax, ir::Op::cumsum, ir::Op::cummax}) {
    table[std::string(ir::name_of({.op = op}))] = {
        {{"x", "axis", "acc", "depth"}, 1},
        [=](Call& call) { return along_axis(call, op, false); }};
  }
  table["topk"] = {{{"x", "k", "axis", "sorted"}, 2}, topk};
  table["argmax"] = {{{"x", "axis", "keepdims"}, 1}, argmax};
  table["argmin"] = {{{"x", "axis", "keepdims"}, 1}, argmin};
  table["matmul"] = {{{"a", "b", "acc", "init", "unit", "order", "depth"}, 2}, matmul};
}

}  // namespace numoracle::reference
