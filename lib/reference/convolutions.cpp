// Defines the convolutions. Each is a matrix product of a view of windows with the weights, as in
// an implicit GEMM, and so has the liberties of `matmul` and no rule of its own.

#include <algorithm>
#include <numeric>

#include "reference/builtins.hpp"
#include "reference/windows.hpp"

namespace numoracle::reference {
namespace {

Shape spatial_part(const Shape& shape) {
  return {shape.begin() + 2, shape.end()};
}

// Holds what all the products of one convolution have in common.
class Convolution {
 public:
  // `outputs` counts the channels of the result, over all groups.
  Convolution(BuiltinCall& call, const Term& x, std::int64_t outputs)
      : graph_(call.graph),
        x_(x),
        contraction_(call.contraction()),
        batch_(graph_.shape(x)[0]),
        groups_(groups_of(call)),
        group_inputs_(graph_.shape(x)[1] / groups_),
        group_outputs_(outputs / groups_),
        axes_(graph_.rank(x) - 2) {
    if (graph_.shape(x)[1] % groups_ != 0 || outputs % groups_ != 0) {
      graph_.fail("{} channels in and {} out do not fall into {} groups", graph_.shape(x)[1],
                  outputs, groups_);
    }
    if (call.has("bias")) {
      const Term bias = call.term("bias");
      if (graph_.shape(bias) != Shape{outputs}) {
        graph_.fail("the bias must be [{}], one for each output channel, but is {}", outputs,
                    to_string(graph_.shape(bias)));
      }
      bias_ = graph_.reshape(bias, chained({{groups_}, Shape(axes_, 1), {group_outputs_}}));
    }
  }

  static std::int64_t groups_of(const BuiltinCall& call) {
    return call.per_axis("groups", 1, 1).front();
  }

  std::int64_t groups() const { return groups_; }
  std::int64_t group_inputs() const { return group_inputs_; }
  std::int64_t group_outputs() const { return group_outputs_; }

  // Gives [batch, group, positions..., output channel] of weights that are
  // [group, input channel, taps..., output channel].
  Term product(const Slides& slides, const Term& weights) {
    const Windows windows = windows_of(graph_, x_, slides, {std::nullopt, x_.domain, 0});
    const std::int64_t depth = graph_.size(chained({{group_inputs_}, windows.size}));
    const Term matrices =
        graph_.reshape(weights, chained({{groups_}, Shape(axes_ - 1, 1), {depth, group_outputs_}}));
    const std::int64_t image = graph_.size(spatial_part(graph_.shape(windows.source)));
    const std::int64_t group = group_inputs_ * image;
    const Shape strides = chained({{group}, windows.position_strides, {image}, windows.strides});
    ir::Contraction contraction = contraction_;
    contraction.padded = windows.is_padded;

    // Windows are never held whole, but must keep to the limit on a tensor's elements.
    const std::int64_t each = graph_.size(chained({{groups_, depth}, windows.positions}));
    const std::int64_t most = max_elements / std::max<std::int64_t>(each, 1);
    std::vector<Term> parts;
    for (std::int64_t first = 0; first < batch_ || parts.empty(); first += most) {
      const std::int64_t count = std::min(most, batch_ - first);
      const Shape shape =
          chained({{count * groups_}, windows.positions, {group_inputs_}, windows.size});
      const Term rows =
          graph_.view(windows.source, shape, strides, windows.offset + first * groups_ * group);
      std::vector<Term> operands{
          graph_.reshape(rows, chained({{count, groups_}, windows.positions, {depth}})), matrices};
      if (bias_) {
        operands.push_back(*bias_);
      }
      parts.push_back(graph_.matmul(contraction, operands));
    }
    return graph_.concat(parts, 0);
  }

  // Gives the same as product() where no tap meets the input.
  Term bias_alone(const Shape& positions) {
    return graph_.broadcast(bias_.value_or(Term{std::nullopt, x_.domain, 0}),
                            chained({{batch_, groups_}, positions, {group_outputs_}}));
  }

  // Gives [batch, channel, positions...] of the products of all phases, which take turns along each
  // axis. An ordinary convolution has one phase.
  Term interleaved(const std::vector<Term>& phases, const Shape& turns) {
    const Term joined = graph_.concat(phases, axes_ + 2);
    const Shape from = graph_.shape(joined);
    const Shape dense = row_major_strides(from);
    const Shape turn_strides = row_major_strides(turns);
    Shape shape{batch_ * groups_, group_outputs_};
    Shape strides{dense[1], 1};
    Shape result{batch_, groups_ * group_outputs_};
    for (int axis = 0; axis < axes_; ++axis) {
      shape.insert(shape.end(), {from[axis + 2], turns[axis]});
      strides.insert(strides.end(), {dense[axis + 2], turn_strides[axis] * group_outputs_});
      result.push_back(from[axis + 2] * turns[axis]);
    }
    return graph_.reshape(graph_.view(joined, shape, strides, 0), result);
  }

 private:
  Graph& graph_;
  Term x_;
  ir::Contraction contraction_;
  std::optional<Term> bias_;
  std::int64_t batch_;
  std::int64_t groups_;
  std::int64_t group_inputs_;
  std::int64_t group_outputs_;
  int axes_;
};

void require_images(const Graph& graph, const Term& x, const Term& other, std::string_view name) {
  if (graph.rank(x) < 3 || graph.rank(x) > 5 || graph.rank(other) != graph.rank(x)) {
    graph.fail(
        "x must be [batch, channels, 1 to 3 more axes] and {} have as many axes, but they "
        "are {} and {}",
        name, to_string(graph.shape(x)), to_string(graph.shape(other)));
  }
}

// `w` is [output channel, input channel of its group, taps...].
Term convolved(BuiltinCall& call, const Term& x, const Term& w, const Slides& slides) {
  Graph& graph = call.graph;
  const Shape from = graph.shape(w);
  Convolution convolution(call, x, from[0]);
  if (from[1] != convolution.group_inputs()) {
    graph.fail("w of {} takes {} channels, but x of {} has {} in each of {} groups",
               to_string(from), from[1], to_string(graph.shape(x)), convolution.group_inputs(),
               convolution.groups());
  }
  const Shape grouped{convolution.groups(), convolution.group_outputs(),
                      graph.size({from.begin() + 1, from.end()})};
  const Term weights = graph.swap_axes(graph.reshape(w, grouped), 1, 2);
  return convolution.interleaved({convolution.product(slides, weights)}, Shape(slides.size(), 1));
}

// Keeps the first elements along each of the axes that follow the channels.
Term cropped(Graph& graph, const Term& x, const Shape& extents) {
  const Shape from = graph.shape(x);
  return graph.view(x, chained({{from[0], from[1]}, extents}), row_major_strides(from), 0);
}

Evaluated conv(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Term w = call.term("w");
  require_images(graph, x, w, "w");
  return convolved(call, x, w, slides_of(call, graph.shape(x), spatial_part(graph.shape(w))));
}

// This is a convolution of x with dy, in which batch and channels trade places, and so do stride
// and dilation.
Evaluated conv_weight_gradient(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Term dy = call.term("dy");
  require_images(graph, x, dy, "dy");
  const Shape from = graph.shape(x);
  Slides slides = slides_of(call, from, call.per_axis("size", from.size() - 2, 1));
  Shape expected{from[0], graph.shape(dy)[1]};
  for (Slide& slide : slides) {
    expected.push_back(slide.positions);
    std::swap(slide.size, slide.positions);
    std::swap(slide.stride, slide.dilation);
  }
  const std::int64_t groups = Convolution::groups_of(call);
  if (graph.shape(dy) != expected || from[1] % groups != 0) {
    graph.fail("with {} groups, x of {} does not convolve to dy of {}; the result would be {}",
               groups, to_string(from), to_string(graph.shape(dy)), to_string(expected));
  }
  const Shape extents = spatial_part(from);
  const Term grouped = graph.reshape(x, chained({{from[0], groups, from[1] / groups}, extents}));
  const Term traded = graph.reshape(graph.swap_axes(grouped, 0, 2),
                                    chained({{from[1] / groups, groups * from[0]}, extents}));
  return graph.swap_axes(convolved(call, traded, graph.swap_axes(dy, 0, 1), slides), 0, 1);
}

// Along one axis, a transposed convolution adds x[i]·w[j] to place i·stride + j·dilation - padding.
// The places that are `stride` apart form a phase. They all meet the same taps j, so a phase is an
// ordinary convolution, and has no products that a kernel would not form.
struct TransposedAxis {
  std::int64_t taps;
  std::int64_t stride;
  std::int64_t padding;
  std::int64_t dilation;
  std::int64_t places;

  std::int64_t phases() const { return std::min(stride, places); }
  std::int64_t tap_step() const { return stride / std::gcd(stride, dilation); }

  // Gives the phase's last tap, which meets the first element of a window. It is -1 if none does.
  std::int64_t last_tap(std::int64_t phase) const {
    for (std::int64_t tap = taps - 1; tap >= std::max<std::int64_t>(taps - tap_step(), 0); --tap) {
      if ((phase + padding - tap * dilation) % stride == 0) {
        return tap;
      }
    }
    return -1;
  }

  Slide slide(std::int64_t phase, std::int64_t last) const {
    return {.size = last < 0 ? 0 : last / tap_step() + 1,
            .positions = (places + stride - 1) / stride,
            .first = (phase + padding - last * dilation) / stride,
            .dilation = dilation / std::gcd(stride, dilation)};
  }
};

std::vector<TransposedAxis> transposed_axes(const BuiltinCall& call, const Shape& extents,
                                            const Shape& taps) {
  const Shape stride = call.per_axis("stride", taps.size(), 1);
  const Shape padding = call.per_axis("padding", taps.size(), 0);
  const Shape dilation = call.per_axis("dilation", taps.size(), 1);
  const Shape extra = call.per_axis("output_padding", taps.size(), 0);
  std::vector<TransposedAxis> axes;
  for (std::size_t i = 0; i < taps.size(); ++i) {
    const std::int64_t places =
        (extents[i] - 1) * stride[i] + (taps[i] - 1) * dilation[i] + 1 - 2 * padding[i] + extra[i];
    if (places < 1 || extents[i] == 0 || taps[i] == 0) {
      call.graph.fail("axis {} of the result would have no elements", i + 2);
    }
    axes.push_back({taps[i], stride[i], padding[i], dilation[i], places});
  }
  return axes;
}

// `w` is [input channel, output channel of its group, taps...].
Term phase_of(Graph& graph, Convolution& convolution, const Term& w,
              const std::vector<TransposedAxis>& axes, const Shape& phase) {
  const Shape dense = row_major_strides(graph.shape(w));
  Shape shape{convolution.groups(), convolution.group_inputs()};
  Shape strides{convolution.group_inputs() * dense[0], dense[0]};
  std::int64_t offset = 0;
  Slides slides;
  Shape positions;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t last = axes[i].last_tap(phase[i]);
    slides.push_back(axes[i].slide(phase[i], last));
    positions.push_back(slides.back().positions);
    shape.push_back(slides.back().size);
    strides.push_back(-axes[i].tap_step() * dense[i + 2]);
    offset += last * dense[i + 2];
  }
  if (std::ranges::count(slides, 0, &Slide::size) > 0) {
    return convolution.bias_alone(positions);
  }
  shape.push_back(convolution.group_outputs());
  strides.push_back(dense[1]);
  return convolution.product(slides, graph.view(w, shape, strides, offset));
}

Evaluated conv_transpose(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Term w = call.term("w");
  require_images(graph, x, w, "w");
  const Shape from = graph.shape(w);
  if (from[0] != graph.shape(x)[1]) {
    graph.fail("w of {} takes {} channels, but x of {} has {}", to_string(from), from[0],
               to_string(graph.shape(x)), graph.shape(x)[1]);
  }
  Convolution convolution(call, x, graph.size({from[1], Convolution::groups_of(call)}));
  const std::vector<TransposedAxis> axes =
      transposed_axes(call, spatial_part(graph.shape(x)), spatial_part(from));
  Shape turns;
  Shape places;
  for (const TransposedAxis& axis : axes) {
    turns.push_back(axis.phases());
    places.push_back(axis.places);
  }
  std::vector<Term> phases;
  for (std::int64_t i = 0, count = graph.size(turns); i < count; ++i) {
    phases.push_back(phase_of(graph, convolution, w, axes, unravel(i, turns)));
  }
  return cropped(graph, convolution.interleaved(phases, turns), places);
}

Parameters with_liberties(std::vector<std::string> names, std::size_t required) {
  names.insert(names.end(), {"acc", "unit", "order", "depth"});
  return {std::move(names), required};
}

}  // namespace

void add_convolutions(Builtins& table) {
  table["conv"] = {with_liberties({"x", "w", "bias", "stride", "padding", "dilation", "groups"}, 2),
                   conv};
  table["conv_transpose"] = {
      with_liberties(
          {"x", "w", "bias", "stride", "padding", "output_padding", "groups", "dilation"}, 2),
      conv_transpose};
  table["conv_weight_gradient"] = {
      with_liberties({"x", "dy", "size", "stride", "padding", "dilation", "groups"}, 3),
      conv_weight_gradient};
}

}  // namespace numoracle::reference
