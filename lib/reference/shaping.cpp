// Defines the built-in functions that arrange elements, and subscripts.

#include "reference/shaping.hpp"

#include <algorithm>
#include <numeric>

#include "reference/builtins.hpp"

namespace numoracle::reference {
namespace {

// One extent may be -1, for whatever is left.
Evaluated reshape(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  Shape shape = call.integers("shape");
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const std::int64_t total = graph.size(graph.shape(x));
    const std::int64_t others = graph.size(shape);
    if (others == 0 || total % others != 0) {
      *open = -1;
      graph.fail("cannot reshape {} to {}", to_string(graph.shape(x)), to_string(shape));
    }
    *open = total / others;
  }
  return graph.reshape(x, shape);
}

std::vector<int> axes_in_order(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Evaluated transpose(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const int rank = graph.rank(x);
  if (call.has("a") != call.has("b")) {
    graph.fail("transpose swaps two axes; permute(x, axes) orders all of them");
  }
  const int first = graph.axis(call.integer("a", -2), rank);
  return graph.swap_axes(x, first, graph.axis(call.integer("b", -1), rank));
}

Evaluated permute(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  std::vector<int> axes;
  for (const std::int64_t axis : call.integers("axes")) {
    axes.push_back(graph.axis(axis, graph.rank(x)));
  }
  if (!std::ranges::is_permutation(axes, axes_in_order(graph.rank(x)))) {
    graph.fail("permute needs each of the {} axes once", graph.rank(x));
  }
  return graph.transpose(x, axes);
}

Evaluated join(BuiltinCall& call, bool on_new_axis) {
  Graph& graph = call.graph;
  std::vector<Term> parts;
  for (const Evaluated& value : call.values("parts")) {
    parts.push_back(value.as_term(graph.source()));
  }
  if (parts.empty()) {
    graph.fail("there is nothing to join");
  }
  const std::int64_t written = call.integer("axis", -1);
  if (on_new_axis) {
    for (Term& part : parts) {
      part = graph.insert_axis(part, graph.axis(written, graph.rank(part) + 1));
    }
  }
  return graph.concat(parts, graph.axis(written, graph.rank(parts.front())));
}

// Gives each element `count` times in a row, as NumPy's repeat.
Evaluated repeat(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const int axis = graph.axis(call.integer("axis", -1), graph.rank(x));
  const std::int64_t count = call.positive("count");
  Shape shape = graph.shape(x);
  Shape split = shape;
  split.insert(split.begin() + axis + 1, count);
  const Term copies = graph.broadcast(graph.insert_axis(x, axis + 1), split);
  shape[axis] = graph.size({shape[axis], count});
  return graph.reshape(copies, shape);
}

Evaluated flip(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Shape shape = graph.shape(x);
  Shape strides = row_major_strides(shape);
  std::int64_t offset = 0;
  for (const int axis : call.axes(graph.rank(x))) {
    offset += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return graph.size(shape) == 0 ? x : graph.view(x, shape, strides, offset);
}

Evaluated roll(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const int axis = graph.axis(call.integer("axis", -1), graph.rank(x));
  const std::int64_t extent = graph.shape(x)[axis];
  const std::int64_t shift = call.value("shift").as_integer(graph.source());
  if (extent == 0 || shift % extent == 0) {
    return x;
  }
  const std::int64_t wrapped = (shift % extent + extent) % extent;
  return graph.concat(
      {graph.slice(x, axis, extent - wrapped, wrapped), graph.slice(x, axis, 0, extent - wrapped)},
      axis);
}

Evaluated as_strided(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Shape shape = call.integers("shape");
  const Shape strides = call.integers("strides");
  const std::int64_t offset = call.integer("offset", 0);
  if (strides.size() != shape.size()) {
    graph.fail("a shape of {} axes needs as many strides, not {}", shape.size(), strides.size());
  }
  // These are f64, since written strides may be too large to multiply as integers.
  auto lowest = static_cast<double>(offset);
  double highest = lowest;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const double reach = static_cast<double>(shape[axis] - 1) * static_cast<double>(strides[axis]);
    (reach < 0 ? lowest : highest) += reach;
  }
  const std::int64_t size = graph.size(graph.shape(x));
  if (graph.size(shape) == 0) {
    return graph.view(x, shape, Shape(shape.size(), 0), 0);
  }
  if (lowest < 0 || highest >= static_cast<double>(size)) {
    graph.fail("this reads elements {} to {} of a tensor that has {}", lowest, highest, size);
  }
  return graph.view(x, shape, strides, offset);
}

Evaluated broadcast(BuiltinCall& call) {
  return call.graph.broadcast(call.term("x"), call.integers("shape"));
}

Evaluated gather(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  return graph.gather(x, call.indices("index"),
                      graph.axis(call.integer("axis", -1), graph.rank(x)));
}

Evaluated take(BuiltinCall& call) {
  return call.graph.take(call.term("table"), call.indices("index"));
}

Evaluated arange(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Range range = range_of(graph, call.integers("bounds"));
  Term result = graph.add({.op = ir::Op::arange, .shape = {range.count}}, {}, Domain::integer);
  if (range.step != 1) {
    result = graph.apply(ir::Op::multiply, {result, Term::integer(range.step)});
  }
  if (range.start != 0) {
    result = graph.apply(ir::Op::add, {result, Term::integer(range.start)});
  }
  return result;
}

// As in Python, bounds count from either end, and are clipped.
Range range_of_slice(const Graph& graph, const Index& slice, std::int64_t extent) {
  const std::int64_t step = slice.step.value_or(1);
  const std::int64_t first = step < 0 ? -1 : 0;
  const std::int64_t last = extent + first;
  const auto bound = [&](std::optional<std::int64_t> written, std::int64_t otherwise) {
    if (!written) {
      return otherwise;
    }
    return std::clamp(*written < 0 ? *written + extent : *written, first, last);
  };
  return range_of(graph, {bound(slice.start, step < 0 ? last : first),
                          bound(slice.stop, step < 0 ? first : last), step});
}

// Replaces `...`, written or implied at the end, with whole slices.
std::vector<Index> expanded(const Graph& graph, std::vector<Index> indices, int rank) {
  const auto count = [&](Index::Kind kind) {
    return std::ranges::count(indices, kind, &Index::kind);
  };
  const std::int64_t used = count(Index::Kind::slice) + count(Index::Kind::position);
  if (used > rank) {
    graph.fail("{} indices for a value with {} axes", used, rank);
  }
  if (count(Index::Kind::ellipsis) > 1) {
    graph.fail("a subscript can hold one '...' only");
  }
  auto place = std::ranges::find(indices, Index::Kind::ellipsis, &Index::kind);
  if (place != indices.end()) {
    place = indices.erase(place);
  }
  indices.insert(place, rank - used, Index{.kind = Index::Kind::slice});
  return indices;
}

}  // namespace

Range range_of(const Graph& graph, const Shape& bounds) {
  if (bounds.empty() || bounds.size() > 3) {
    graph.fail("a range takes (stop), (start, stop) or (start, stop, step)");
  }
  const std::int64_t start = bounds.size() > 1 ? bounds[0] : 0;
  const std::int64_t stop = bounds.size() > 1 ? bounds[1] : bounds[0];
  const std::int64_t step = bounds.size() > 2 ? bounds[2] : 1;
  if (step == 0) {
    graph.fail("a step cannot be 0");
  }
  const std::int64_t count = (stop - start + step + (step > 0 ? -1 : 1)) / step;
  return {start, count > 1 ? step : 1, std::max<std::int64_t>(count, 0)};
}

Term subscript(Graph& graph, const Term& operand, const std::vector<Index>& indices) {
  const Shape from = graph.shape(operand);
  const Shape dense = row_major_strides(from);
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
  std::size_t axis = 0;
  for (const Index& index : expanded(graph, indices, graph.rank(operand))) {
    if (index.kind == Index::Kind::new_axis) {
      shape.push_back(1);
      strides.push_back(0);
      continue;
    }
    const std::int64_t extent = from[axis];
    const std::int64_t stride = dense[axis++];
    if (index.kind == Index::Kind::position) {
      const std::int64_t position = *index.start;
      if (position < -extent || position >= extent) {
        graph.fail("index {} is outside an axis of {}", position, extent);
      }
      offset += (position < 0 ? position + extent : position) * stride;
      continue;
    }
    const Range range = range_of_slice(graph, index, extent);
    shape.push_back(range.count);
    strides.push_back(range.step * stride);
    offset += range.count > 0 ? range.start * stride : 0;
  }
  return graph.view(operand, shape, strides, offset);
}

void add_shaping(Builtins& table) {
  table["reshape"] = {{{"x", "shape"}, 2, true}, reshape};
  table["transpose"] = {{{"x", "a", "b"}, 1}, transpose};
  table["permute"] = {{{"x", "axes"}, 2, true}, permute};
  table["concat"] = {{{"parts", "axis"}, 1, true},
                     [](BuiltinCall& call) { return join(call, false); }};
  table["stack"] = {{{"parts", "axis"}, 1, true},
                    [](BuiltinCall& call) { return join(call, true); }};
  table["repeat"] = {{{"x", "count", "axis"}, 2}, repeat};
  table["flip"] = {{{"x", "axis"}, 1}, flip};
  table["roll"] = {{{"x", "shift", "axis"}, 2}, roll};
  table["as_strided"] = {{{"x", "shape", "strides", "offset"}, 3}, as_strided};
  table["broadcast"] = {{{"x", "shape"}, 2, true}, broadcast};
  table["gather"] = {{{"x", "index", "axis"}, 2}, gather};
  table["take"] = {{{"table", "index"}, 2}, take};
  table["arange"] = {{{"bounds"}, 1, true}, arange};
}

}  // namespace numoracle::reference
