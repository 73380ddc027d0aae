#include "reference/windows.hpp"

#include <algorithm>
#include <cstdlib>

#include "reference/builtins.hpp"

namespace numoracle::reference {
namespace {

// Joins `x` with what border(count, is_after) gives for each side of an axis.
template <typename Border>
Term bordered(Graph& graph, const Term& x, int axis, std::int64_t before, std::int64_t after,
              Border border) {
  std::vector<Term> parts;
  if (before > 0) {
    parts.push_back(border(before, false));
  }
  parts.push_back(x);
  if (after > 0) {
    parts.push_back(border(after, true));
  }
  return graph.concat(parts, axis);
}

Term filled(Graph& graph, const Term& x, int axis, std::int64_t before, std::int64_t after,
            const Term& fill) {
  return bordered(graph, x, axis, before, after, [&](std::int64_t count, bool /*is_after*/) {
    Shape shape = graph.shape(x);
    shape[axis] = count;
    return graph.broadcast(fill, shape);
  });
}

// Pads with elements of `x` itself.
Term continued(Graph& graph, const Term& x, int axis, std::int64_t before, std::int64_t after,
               const std::string& mode) {
  const std::int64_t extent = graph.shape(x)[axis];
  return bordered(graph, x, axis, before, after, [&](std::int64_t count, bool is_after) {
    const std::int64_t needed = mode == "replicate" ? 1 : count + (mode == "reflect" ? 1 : 0);
    if (extent < needed) {
      graph.fail("to pad by {} with mode={}, axis {} needs {} elements, but has {}", count, mode,
                 axis, needed, extent);
    }
    if (mode == "replicate") {
      return graph.slice(x, axis, is_after ? extent - 1 : 0, count, 0);
    }
    return mode == "reflect" ? graph.slice(x, axis, is_after ? extent - 2 : count, count, -1)
                             : graph.slice(x, axis, is_after ? 0 : extent - count, count);
  });
}

// A literal takes the domain of what it pads, so that zeros leave a mask a mask.
Term fill_for(const BuiltinCall& call, const std::string& parameter, const Term& x) {
  Term fill = call.has(parameter) ? call.term(parameter) : Term::integer(0);
  if (call.graph.rank(fill) != 0) {
    call.graph.fail("'{}' must be one number", parameter);
  }
  const bool is_truth = fill.known == 0.0 || fill.known == 1.0;
  if (!fill.node && (x.domain == Domain::real || is_truth)) {
    fill.domain = x.domain;
  }
  return fill;
}

// As in PyTorch, the amounts come in pairs from the last axis on, and a negative one crops.
Evaluated pad(BuiltinCall& call) {
  Graph& graph = call.graph;
  Term x = call.term("x");
  const Shape amounts = call.integers("pad");
  const std::string mode = call.word("mode");
  if (amounts.size() % 2 != 0 || std::ssize(amounts) / 2 > graph.rank(x)) {
    graph.fail("pad takes a pair (before, after) for each of up to {} axes, the last axis first",
               graph.rank(x));
  }
  if (mode != "constant" && call.has("value")) {
    graph.fail("mode={} takes no 'value'", mode);
  }
  const Term fill = fill_for(call, "value", x);
  for (int pair = 0; pair < std::ssize(amounts) / 2; ++pair) {
    const int axis = graph.rank(x) - 1 - pair;
    const std::int64_t before = amounts[2 * static_cast<std::size_t>(pair)];
    const std::int64_t after = amounts[2 * static_cast<std::size_t>(pair) + 1];
    const std::int64_t extent = graph.shape(x)[axis];
    const std::int64_t kept = extent + before + after;
    if (kept < 0) {
      graph.fail("cannot pad axis {} by {} and {}: it has {} elements", axis, before, after,
                 extent);
    }
    // PyTorch reflects the elements that it crops, but does not wrap them round.
    const std::int64_t start = std::max<std::int64_t>(-before, 0);
    if (mode == "circular") {
      const std::int64_t left = extent - start + std::min<std::int64_t>(after, 0);
      x = graph.slice(x, axis, start, std::max<std::int64_t>(left, 0));
    }
    x = mode == "constant" ? filled(graph, x, axis, before, after, fill)
                           : continued(graph, x, axis, before, after, mode);
    x = graph.slice(x, axis, mode == "circular" ? 0 : start, kept);
  }
  return x;
}

Evaluated window(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Shape shape = graph.shape(x);
  const Shape size = call.per_axis("size", call.integers("size").size(), 1);
  if (size.empty() || size.size() > std::min<std::size_t>(shape.size(), 3)) {
    graph.fail("a window slides along the last 1 to 3 axes, but this has {} and x is {}",
               size.size(), to_string(shape));
  }
  const Windows windows =
      windows_of(graph, x, slides_of(call, shape, size), fill_for(call, "fill", x));
  // The other axes are taken as one, so that the view stays within the limit on axes.
  const Shape others(shape.begin(), shape.end() - std::ssize(size));
  const Shape padded = graph.shape(windows.source);
  const std::int64_t image = graph.size({padded.end() - std::ssize(size), padded.end()});
  const Term all =
      graph.view(windows.source, chained({{graph.size(others)}, windows.positions, size}),
                 chained({{image}, windows.position_strides, windows.strides}), windows.offset);
  return graph.reshape(all, chained({others, windows.positions, {graph.size(size)}}));
}

}  // namespace

Slides slides_of(const BuiltinCall& call, const Shape& shape, const Shape& size) {
  const Shape stride = call.per_axis("stride", size.size(), 1);
  const Shape padding = call.per_axis("padding", size.size(), 0);
  const Shape dilation = call.per_axis("dilation", size.size(), 1);
  Slides slides;
  for (std::size_t i = 0; i < size.size(); ++i) {
    const std::size_t axis = shape.size() - size.size() + i;
    Slide slide{
        .size = size[i], .first = -padding[i], .stride = stride[i], .dilation = dilation[i]};
    // As in PyTorch, the last window may overhang the padding, but must start before it.
    const std::int64_t overhang = call.number("ceil_mode", 0) != 0 ? stride[i] - 1 : 0;
    const std::int64_t room = shape[axis] + 2 * padding[i] + overhang - slide.span();
    if (room < 0 || size[i] == 0) {
      call.graph.fail("a window that spans {} does not fit axis {} of {} with a padding of {}",
                      size[i] == 0 ? 0 : slide.span(), axis, to_string(shape), padding[i]);
    }
    slide.positions = room / stride[i] + 1;
    if (overhang > 0 && (slide.positions - 1) * stride[i] >= shape[axis] + padding[i]) {
      --slide.positions;
    }
    slides.push_back(slide);
  }
  return slides;
}

Windows windows_of(Graph& graph, const Term& x, const Slides& slides, const Term& fill) {
  Windows windows{x};
  const int others = graph.rank(x) - static_cast<int>(slides.size());
  for (int axis = graph.rank(x) - 1; axis >= others; --axis) {
    const Slide& slide = slides[axis - others];
    const std::int64_t after = slide.last() + 1 - graph.shape(x)[axis];
    windows.source = filled(graph, windows.source, axis, -slide.first, after, fill);
  }
  windows.is_padded = graph.shape(windows.source) != graph.shape(x);
  const Shape dense = row_major_strides(graph.shape(windows.source));
  for (std::size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    const std::int64_t step = dense[others + i];
    windows.offset += std::max<std::int64_t>(slide.first, 0) * step;
    windows.positions.push_back(slide.positions);
    windows.position_strides.push_back(slide.stride * step);
    windows.size.push_back(slide.size);
    windows.strides.push_back(slide.dilation * step);
  }
  return windows;
}

Shape chained(std::initializer_list<Shape> shapes) {
  Shape all;
  for (const Shape& shape : shapes) {
    all.insert(all.end(), shape.begin(), shape.end());
  }
  return all;
}

void add_windows(Builtins& table) {
  table["pad"] = {{{"x", "pad", "mode", "value"}, 2}, pad};
  table["window"] = {{{"x", "size", "stride", "padding", "dilation", "fill", "ceil_mode"}, 2},
                     window};
}

}  // namespace numoracle::reference
