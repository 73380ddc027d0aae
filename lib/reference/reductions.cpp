// Defines the built-in functions that work along axes: reductions, scans, sorts, scatters and
// matmul.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "reference/builtins.hpp"

namespace numoracle::reference {
namespace {

int one_axis(const BuiltinCall& call, const Term& x) {
  if (call.is_none("axis")) {
    call.graph.fail("this works along one axis; reshape(x, -1) makes one of them all");
  }
  return call.graph.axis(call.integer("axis", -1), call.graph.rank(x));
}

// The indices are those that the kernel stored, so that whatever reads them tells of one choice.
// The choice is always made along the last axis, where an output can be compared with it.
Term largest_indices(BuiltinCall& call, const Term& x, std::int64_t k) {
  Graph& graph = call.graph;
  const int axis = one_axis(call, x);
  std::vector<int> order(graph.rank(x));
  std::iota(order.begin(), order.end(), 0);
  std::vector<int> back = order;
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  std::rotate(back.begin() + axis, back.end() - 1, back.end());
  const Term rows = graph.transpose(x, order);
  const ir::Ranking ranking{.axis = graph.rank(x) - 1, .sorted = call.number("sorted", 1) != 0};
  ir::Node node{.op = ir::Op::top_k, .attributes = ranking, .shape = graph.shape(rows)};
  if (k > node.shape.back()) {
    graph.fail("cannot take the largest {} of {}", k, node.shape.back());
  }
  node.shape.back() = k;
  return graph.transpose(graph.mark_stored(graph.add(node, {rows}, Domain::integer), true), back);
}

Evaluated topk(BuiltinCall& call) {
  const Term x = call.term("x");
  const Term indices = largest_indices(call, x, call.positive("k"));
  return Evaluated::of_items({call.graph.gather(x, indices, one_axis(call, x)), indices});
}

Evaluated argsort(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Term keys = call.number("descending", 0) != 0 ? x : graph.apply(ir::Op::negate, {x});
  return largest_indices(call, keys, graph.shape(x)[one_axis(call, x)]);
}

Evaluated sorted_values(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const int axis = one_axis(call, x);
  const Term rising = graph.along_axis(ir::Op::sort, {axis, call.accumulation()}, x);
  const std::int64_t length = graph.shape(x)[axis];
  return call.number("descending", 0) != 0 ? graph.slice(rising, axis, length - 1, length, -1)
                                           : rising;
}

Evaluated scatter(BuiltinCall& call, ir::Op op) {
  const Term x = call.term("x");
  const int axis = one_axis(call, x);
  ir::Node node{.op = op, .attributes = ir::Along{axis}};
  if (node.traits().accumulates) {
    node.attributes = ir::Fold{axis, call.accumulation()};
  }
  return call.graph.scatter(std::move(node), x, call.indices("index"), call.term("source"));
}

// Gives a reduction's result, without its axes if the call asks for that.
Term with_kept_axes(BuiltinCall& call, const Term& result) {
  if (call.number("keepdims", 1) != 0) {
    return result;
  }
  Shape shape = call.graph.shape(result);
  const std::vector<int> axes = call.axes(call.graph.rank(result));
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

// Several axes are moved to the end and made one, and the result is moved back.
Term along_axis(BuiltinCall& call, ir::Op op) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  ir::Fold fold{.accumulation = call.accumulation(),
                .lopsided = call.number("lopsided", 0) != 0,
                .contracted = call.number("contracted", 0) != 0};
  const std::vector<int> axes = call.axes(graph.rank(x));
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
  // A product has no accumulator, and rounds as often in any order.
  const bool multiplies = traits_of(op).rounds && !traits_of(op).accumulates;
  Parameters parameters{{"x", "axis"}, 1};
  if (!multiplies) {
    parameters.names.insert(parameters.names.end(), {"acc", "depth"});
  }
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
  std::vector<Term> operands{call.term("a"), call.term("b")};
  if (call.has("init")) {
    operands.push_back(call.term("init"));
  }
  return call.graph.matmul(call.contraction(), operands);
}

}  // namespace

void add_reductions(Builtins& table) {
  for (const ir::Op op : ir::all_operations) {
    if (ir::works_on_lines(op) && traits_of(op).carries(ir::Fold{})) {
      table[std::string(traits_of(op).name)] = fold_builtin(op);
    }
  }
  table["sort"] = {{{"x", "axis", "descending"}, 1}, sorted_values};
  table["argsort"] = {{{"x", "axis", "descending"}, 1}, argsort};
  table["scatter"] = {{{"x", "index", "source", "axis"}, 3},
                      [](BuiltinCall& call) { return scatter(call, ir::Op::scatter); }};
  table["scatter_add"] = {{{"x", "index", "source", "axis", "acc", "depth"}, 3},
                          [](BuiltinCall& call) { return scatter(call, ir::Op::scatter_add); }};
  table["topk"] = {{{"x", "k", "axis", "sorted"}, 2}, topk};
  table["argmax"] = {{{"x", "axis", "keepdims"}, 1}, argmax};
  table["argmin"] = {{{"x", "axis", "keepdims"}, 1}, argmin};
  table["matmul"] = {{{"a", "b", "acc", "init", "unit", "order", "depth"}, 2}, matmul};
}

}  // namespace numoracle::reference
