// The convolutions lower to views and matrix products. These tests hold them against plain loops.
#include <algorithm>
#include <random>

#include "evaluate/evaluate.hpp"
#include "reference/reference.hpp"
#include "testing.hpp"

namespace numoracle::evaluate {
namespace {

// Small integers make every sum exact, in any order.
Tensor small_integers(const Shape& shape, std::mt19937& random) {
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    value = static_cast<double>(random() % 9) - 4;
  }
  return Tensor::from_values(Format::f32, shape, values);
}

struct Layer {
  std::int64_t groups = 1;
  Shape x, w, y, stride, padding, dilation, leftover;

  explicit Layer(std::mt19937& random) {
    const auto up_to = [&](std::int64_t most) {
      return static_cast<std::int64_t>(random() % most) + 1;
    };
    groups = up_to(2);
    w = {groups * up_to(2), up_to(2)};
    x = {up_to(2), groups * w[1]};
    y = {x[0], w[0]};
    for (std::int64_t axes = up_to(3); axes > 0; --axes) {
      w.push_back(up_to(4));
      stride.push_back(up_to(4));
      padding.push_back(up_to(3) - 1);
      dilation.push_back(up_to(3));
      const std::int64_t least = (w.back() - 1) * dilation.back() + 1 - 2 * padding.back();
      x.push_back(std::max<std::int64_t>(least - 1, 0) + up_to(5));
      y.push_back((x.back() - least) / stride.back() + 1);
      leftover.push_back((x.back() - least) % stride.back());
    }
  }

  // Calls visit(place in x, place in w, place in y) for each product of the convolution.
  template <typename Visit>
  void for_each_product(Visit visit) const {
    const Shape dense = row_major_strides(x);
    const std::int64_t taps = element_count(w) / w[0];
    for (std::int64_t i = 0; i < element_count(y); ++i) {
      const Shape out = unravel(i, y);
      for (std::int64_t j = out[1] * taps; j < (out[1] + 1) * taps; ++j) {
        const Shape tap = unravel(j, w);
        std::int64_t at = out[0] * dense[0] + (out[1] / (w[0] / groups) * w[1] + tap[1]) * dense[1];
        bool is_inside = true;
        for (std::size_t axis = 0; axis < stride.size(); ++axis) {
          const std::int64_t index =
              out[axis + 2] * stride[axis] + tap[axis + 2] * dilation[axis] - padding[axis];
          is_inside = is_inside && index >= 0 && index < x[axis + 2];
          at += index * dense[axis + 2];
        }
        if (is_inside) {
          visit(at, j, i);
        }
      }
    }
  }

  std::string text() const {
    const std::string options =
        fmt::format("stride={}, padding={}, dilation={}, groups={}", to_string(stride),
                    to_string(padding), to_string(dilation), groups);
    return fmt::format(R"(
        input x: f32{0}
        input w: f32{1}
        input dy: f32{2}
        output y: f32{2} = conv(x, w, arange({3}), {5})
        output dx: f32{0} = conv_transpose(dy, w, arange({4}), output_padding={6}, {5})
        output dw: f32{1} = conv_weight_gradient(x, dy, {7}, {5}))",
                       to_string(x), to_string(w), to_string(y), y[1], x[1], options,
                       to_string(leftover), to_string(Shape(w.begin() + 2, w.end())));
  }
};

std::vector<double> channel_numbers(const Shape& shape) {
  std::vector<double> values(element_count(shape));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = static_cast<double>(unravel(i, shape)[1]);
  }
  return values;
}

TEST_CASE("a convolution, its transpose and its weight gradient add up the same products") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Layer layer(random);
    INFO(layer.text());
    const Tensor x = small_integers(layer.x, random);
    const Tensor w = small_integers(layer.w, random);
    const Tensor dy = small_integers(layer.y, random);
    std::vector<double> y = channel_numbers(layer.y);
    std::vector<double> dx = channel_numbers(layer.x);
    std::vector<double> dw(w.size());
    layer.for_each_product([&](std::int64_t in, std::int64_t tap, std::int64_t out) {
      y[out] += x.at(in) * w.at(tap);
      dx[in] += dy.at(out) * w.at(tap);
      dw[tap] += x.at(in) * dy.at(out);
    });
    const Tensors results = run(reference::Reference::parse(layer.text(), "conv.ref").bind({}),
                                {{"x", x}, {"w", w}, {"dy", dy}}, Roundings::planned);
    REQUIRE(results.at("y").values() == y);
    REQUIRE(results.at("dx").values() == dx);
    REQUIRE(results.at("dw").values() == dw);
  }
}

TEST_CASE("windows past the limit on elements are taken a few images at a time") {
  const ir::Program program = reference::Reference::parse(R"(
      input x: bf16[16, 64, 1024, 1024]
      input w: bf16[128, 64, 3, 3]
      output y: bf16[16, 128, 1024, 1024] = conv(x, w, padding=1))",
                                                          "conv.ref")
                                  .bind({});
  CHECK(std::ranges::count(program.nodes, ir::Op::matmul, &ir::Node::op) == 3);
}

}  // namespace
}  // namespace numoracle::evaluate
