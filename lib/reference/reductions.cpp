// Defines the built-in functions that work along axes: reductions, scans, top-k and matmul.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "reference/builtins.hpp"

namespace numoracle::reference {
namespace {

// The indices are those that the kernel stored, so that whatever reads them tells of one choice.
Term largest_indices(BuiltinCall& call, const Term& x, std::int64_t k) {
  Graph& graph = call.graph;
  const ir::Ranking ranking{.axis = graph.axis(call.integer("axis", -1), graph.rank(x)),
                            .sorted = call.number("sorted", 1) != 0};
  ir::Node node{.op = ir::Op::top_k, .attributes = ranking, .shape = graph.shape(x)};
  if (call.is_none("axis") || ranking.axis != graph.rank(x) - 1) {
    graph.fail("this works on the last axis only; transpose or reshape first");
  }
  if (k > node.shape.back()) {
    graph.fail("cannot take the largest {} of {}", k, node.shape.back());
  }
  node.shape.back() = k;
  return graph.mark_stored(graph.add(node, {x}, Domain::integer), true);
}

Evaluated topk(BuiltinCall& call) {
  const Term x = call.term("x");
  const Term indices = largest_indices(call, x, call.positive("k"));
  return Evaluated::of_items({call.graph.gather(x, indices, call.graph.rank(x) - 1), indices});
}

// Lists the axes that a call names, in rising order.
std::vector<int> axes_of(const BuiltinCall& call, int rank) {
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

// Gives a reduction's result, without its axes if the call asks for that.
Term with_kept_axes(BuiltinCall& call, const Term& result) {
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

Evaluated argmax(BuiltinCall& call) {
  return with_kept_axes(call, largest_indices(call, call.term("x"), 1));
}

Evaluated argmin(BuiltinCall& call) {
  const Term negated = call.graph.apply(ir::Op::negate, {call.term("x")});
  return with_kept_axes(call, largest_indices(call, negated, 1));
}

ir::Accumulation written_accumulation(const BuiltinCall& call) {
  ir::Accumulation accumulation{call.graph.working.precision};
  if (call.has("acc")) {
    accumulation.format = call.value("acc").as_working_format(call.graph.source());
  }
  if (call.has("depth")) {
    accumulation.depth = call.positive("depth");
  }
  return accumulation;
}

// Several axes are moved to the end and made one, and the result is moved back.
Term along_axis(BuiltinCall& call, ir::Op op) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  ir::Fold fold{.accumulation = written_accumulation(call),
                .lopsided = call.number("lopsided", 0) != 0,
                .contracted = call.number("contracted", 0) != 0};
  const std::vector<int> axes = axes_of(call, graph.rank(x));
  if (axes.size() == 1) {
    fold.axis = axes.front();
    return graph.along_axis(op, fold, x);
  }
  std::vector<int> order(graph.rank(x));
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
  order.insert(order.end(), axes.begin(), axes.end());
  const Term moved = graph.transpose(x, order);
  Shape shape = graph.shape(moved);
  const auto named = shape.end() - std::ssize(axes);
  Shape rows(shape.begin(), named);
  fold.axis = static_cast<int>(rows.size());
  rows.push_back(graph.size(Shape(named, shape.end())));
  if (traits_of(op).shape == ir::ShapeRule::reduced) {
    std::fill(named, shape.end(), 1);
  }
  const Term result = graph.reshape(graph.along_axis(op, fold, graph.reshape(moved, rows)), shape);
  std::vector<int> back(order.size());
  for (int place = 0; place < std::ssize(order); ++place) {
    back[order[place]] = place;
  }
  return graph.transpose(result, back);
}

Builtin fold_builtin(ir::Op op) {
  const bool reduces = traits_of(op).shape == ir::ShapeRule::reduced;
  Parameters parameters{{"x", "axis", "acc", "depth"}, 1};
  if (reduces) {
    parameters.names.emplace_back("keepdims");
  }
  if (op == ir::Op::mean || op == ir::Op::var) {
    parameters.names.emplace_back("lopsided");
  }
  if (traits_of(op).takes_logits) {
    parameters.names.emplace_back("contracted");
  }
  return {parameters, [=](BuiltinCall& call) {
            const Term result = along_axis(call, op);
            return reduces ? with_kept_axes(call, result) : result;
          }};
}

Evaluated matmul(BuiltinCall& call) {
  const ir::Contraction contraction{
      written_accumulation(call),
      call.word("unit") == "tensor_core" ? ir::MatmulUnit::tensor_core : ir::MatmulUnit::scalar,
      call.word("order") == "contiguous" ? ir::Order::contiguous : ir::Order::any};
  std::vector<Term> operands{call.term("a"), call.term("b")};
  if (call.has("init")) {
    operands.push_back(call.term("init"));
  }
  return call.graph.matmul(contraction, operands);
}

}  // namespace

void add_reductions(Builtins& table) {
  for (const ir::Op op : ir::all_operations) {
    if (traits_of(op).carries(ir::Fold{})) {
      table[std::string(traits_of(op).name)] = fold_builtin(op);
    }
  }
  table["topk"] = {{{"x", "k", "axis", "sorted"}, 2}, topk};
  table["argmax"] = {{{"x", "axis", "keepdims"}, 1}, argmax};
  table["argmin"] = {{{"x", "axis", "keepdims"}, 1}, argmin};
  table["matmul"] = {{{"a", "b", "acc", "init", "unit", "order", "depth"}, 2}, matmul};
}

}  // namespace numoracle::reference
