// Defines the steps that only the whole vocabulary has.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "generator_steps.hpp"

namespace numoracle::soundness {

void Generator::site() {
  const std::string format = narrow_format();
  const std::string mark = fill("maybe({}, {}{})", {word({"X", "X", "X * ?", "X / ?", "X + ?"}),
                                                    format == "i8" ? "bf16" : format, rounding()});
  define_from(
      fill(word({"{}", "{}", "{} * ?", "{} + ?", "{} ** 3", "maybe({} * ?, bf16) * ?"}), {mark}));
}

// The newest variable is the image, laid out in 1 to 3 axes.
void Generator::convolution() {
  const auto [name, shape, lines] = newest_;
  const std::int64_t groups = random_.chance(0.3) ? shape[0] : 1;
  const std::int64_t outputs = groups * random_.between(1, 2);
  const bool is_transposed = random_.chance(0.4);
  Shape image{1, shape[0], shape[1]};
  while (image.size() < 5 && image.back() % 2 == 0 && random_.chance(0.5)) {
    image.push_back(std::exchange(image.back(), 2) / 2);
  }
  Shape weights =
      is_transposed ? Shape{shape[0], outputs / groups} : Shape{outputs, shape[0] / groups};
  const std::int64_t stride = image.size() > 3 && is_transposed ? 1 : random_.between(1, 2);
  const std::int64_t dilation = random_.pick({1, 1, 2});
  const std::int64_t padding = is_transposed ? 0 : random_.between(0, 1);
  std::int64_t positions = 1;
  for (std::size_t axis = 2; axis < image.size(); ++axis) {
    const std::int64_t room = image[axis] + 2 * padding - 1;
    weights.push_back(random_.between(1, std::min<std::int64_t>(room / dilation + 1, 3)));
    const std::int64_t reach = (weights.back() - 1) * dilation;
    positions *= is_transposed ? room * stride + reach + 1 : (room - reach) / stride + 1;
  }
  const bool tensor_core = precision_ != "f64" && random_.chance(0.5);
  const Format format =
      tensor_core ? random_.pick({Format::bf16, Format::f16, Format::f32}) : type_;
  const std::string x = fmt::format("reshape({}, {})", name, to_string(image));
  const std::string w = new_input(format, {1, element_count(weights)}).name;
  const std::string bias =
      random_.chance(0.4) ? new_input(type_, {1, outputs}).name + "[0]" : "None";
  const std::string operand =
      tensor_core ? fill("{}({}, {})", {word({"cast", "maybe"}), x, std::string(name_of(format))})
                  : x;
  const std::string more =
      tensor_core ? ", acc=f32, unit=tensor_core" : options(element_count(weights) + 1);
  define(fmt::format("reshape({}({}, reshape({}, {}), {}, stride={}, padding={}, dilation={}, "
                     "groups={}{}), {}, -1)",
                     is_transposed ? "conv_transpose" : "conv", operand, w, to_string(weights),
                     bias, stride, padding, dilation, groups, more, outputs),
         {outputs, positions});
}

void Generator::pooling() {
  define_from(word({"amax(window(X, 3, padding=1, fill=-inf), keepdims=False)",
                    "mean(window(X, (3, 3), padding=1), keepdims=False)",
                    "sum(window(X, 2, padding=1, dilation=2), keepdims=False) - X",
                    "pad(X, (1, -1), mode=replicate) - X", "pad(X, (-1, 1), value=0.1)",
                    "X - flip(X, axis=(0, 1))", "X * roll(X, 1)", "where(isnan(X), ?, X)",
                    "where(isfinite(X), X, 0)", "where(isnan(X * 0), 1, X)"}));
}

// The indices are fixed, or else a choice that roundings may leave open.
void Generator::scatter() {
  const auto [name, shape, lines] = newest_;
  const std::int64_t places = random_.between(1, shape[1]);
  const std::string index =
      random_.chance(0.6)
          ? fmt::format("arange({}) * {} % {}", shape[1], random_.between(0, 3), places)
          : fmt::format("minimum({}({}), {})", word({"argmax", "argsort"}), name, places - 1);
  const Shape result{shape[0], places};
  const std::string base = random_.chance(0.5) ? new_input(type_, result).name
                                               : "broadcast(0.0, " + to_string(result) + ")";
  const bool adds = random_.chance(0.7);
  define(fmt::format("{}({}, {}, {}{})", adds ? "scatter_add" : "scatter", base, index, name,
                     adds ? options(shape[1] + 1) : ""),
         result);
}

void Generator::whole_line() {
  define_from(word({"cumprod(X)", "cumprod(X)", "cumprod(X, axis=0)", "cumprod(sigmoid(X))",
                    "cumprod(1 + X * 0.001)", "X * prod(X)", "X / prod(X, axis=0)", "sort(X)",
                    "sort(X, descending=True)", "sort(X, axis=0)",
                    "gather(X, argsort(X, axis=0), axis=0)"}));
}

// The integers come from a cast, so that some of them are in doubt.
void Generator::bits() {
  const auto whole = [&](const std::string& of) {
    return fill("cast({}, {})", {of, word({"i8", "u8", "i32"})});
  };
  if (random_.chance(0.2)) {
    const std::string format = word({"f32", "bf16", "f16", "e4m3", "e5m2", "e4m3fnuz", "e8m0"});
    return define_from(
        fill("from_bits(to_bits(X, {}) & {}, {})", {format, word({"-1", "-4", "0x7F"}), format}));
  }
  const std::string left = whole(word({"X", "X * 16", "X * 1e6"}));
  const std::string right = random_.chance(0.5) ? whole("X * ?") : word({"15", "-2", "0xF0", "3"});
  define_from(
      fill(word({"({} & {}) * 0.5", "({} | {}) * 0.5", "({} ^ ~{}) * 0.5", "({} >> ({} & 7)) * 0.5",
                 "wrap({} << ({} & 15), i8) * 0.5", "[-1.0, -0.3, 0.1, 1][({} ^ {}) & 3] * ?"}),
           {left, right}));
}

// In a body, h and g are the states and x is the item. A state that is the right operand of a
// matrix product is read whole, so that a long recurrence of those is evaluated as one tile.
void Generator::recurrence() {
  const int axis = static_cast<int>(random_.between(0, 1));
  Variable items = newest_;
  if (random_.chance(0.05)) {
    const std::int64_t length = random_.pick({40, 40, 40, 300});
    items = new_input(type_, axis == 0 ? Shape{length, 2} : Shape{2, length});
  }
  const std::string update =
      random_.chance(0.4)
          ? fill("{} + x[:, None] * x",
                 {word({"h * 0.9", "h * sigmoid(x)", "h - 0.1 * x[:, None] * (x[None] @ h)",
                        "matmul(softmax(x[:, None] - x), h)"})})
          : word({"h * 0.9 + x", "fma(h, sigmoid(x), x)", "h + (x - h) / 3", "maximum(h, x)",
                  "h * exp(g - maximum(g, x)) + exp(x - maximum(g, x))", "tanh(h + g) * x"});
  const std::string format = word({"bf16", "f16", "f32"});
  const std::string state =
      random_.chance(0.5) ? update
                          : fill("{}({}, {})", {word({"cast", "allow", "maybe"}), update, format});
  const std::string helper = fresh_name('f');
  problem_.lines.push_back(
      fmt::format("def {}(h, g, x):\n    h = {}\n    return h, {}, {}", helper, state,
                  word({"g", "maximum(g, x)", "g + x"}),
                  word({"h[0]", "(x[None] @ h)[0]", "sum(h * x, axis=0)[0]"})));
  const std::string start = fmt::format("broadcast(0.5, {0}, {0}), 0", items.shape[1 - axis]);
  if (random_.chance(0.8)) {
    define(fmt::format("scan({}, ({}), {}, axis={}{})[2]", helper, start, items.name, axis,
                       maybe(0.3, ", reverse=True")),
           items.shape);
    return;
  }
  const std::string rows = axis == 0 ? items.name : "transpose(" + items.name + ")";
  problem_.lines.push_back(fmt::format(R"(h, g = {0}
for i in range({1}):
    h, g, row = {2}(h, g, {3}[i])
    rows = concat(rows, row[None], axis=0) if i > 0 else row[None])",
                                       start, items.shape[axis], helper, rows));
  define(axis == 0 ? "rows" : "transpose(rows)", items.shape);
}

}  // namespace numoracle::soundness
