#include "generator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "generator_steps.hpp"
#include "numeric/rounding.hpp"
#include "support/text.hpp"

namespace numoracle::soundness {
namespace {

enum class Data {
  normal,
  scaled,
  offset,
  constant,
  integers,
  near_one,
  absorbed,
  cancelling,
  mixed,
  subnormal,
  huge,
  masked,
  spike,
  long_integers,
  flat,
  count,
};

// Returns element `index` of a tensor. `size` and `shift` are drawn once for the whole of it.
double random_value(Random& random, Data data, Format format, std::int64_t index, double size,
                    int shift) {
  const double u = unit_roundoff(random.chance(0.5) ? format : Format::f32);
  const double bell = random.bell();
  switch (data) {
    case Data::scaled:
      return std::ldexp(bell, shift);
    case Data::offset:
      return std::ldexp(size, std::abs(shift)) + bell;
    case Data::constant:
      return size * 0.1;
    case Data::integers:
      return std::round(3 * bell) * (shift > 0 ? 1 : 0.25);
    case Data::near_one:  // Roundings are largest just above a power of two.
      return std::copysign(1 + 2 * u * std::round(std::abs(8 * bell)),
                           shift > 0 ? 1 : random.sign());
    case Data::absorbed:  // Each small term is about half a step of the large one.
      return std::copysign(index % 5 == 0 ? 1 : u * (1 + std::round(bell) / 64), size);
    case Data::cancelling:
      return (index % 2 == 0 ? 100 : -100) * size + bell / 64;
    case Data::mixed:
      return random.chance(0.15) ? 0 : std::ldexp(bell, static_cast<int>(random.between(-24, 12)));
    case Data::subnormal:
      return std::ldexp(bell * smallest_normal(format), shift > 4 ? 60 : shift);
    case Data::huge:
      return bell / 3 * (shift > 0 ? info(format).max : std::sqrt(info(format).max));
    case Data::masked:
      return random.chance(0.25) ? -std::numeric_limits<double>::infinity() : 4 * bell;
    case Data::spike:  // A few elements dwarf the rest.
      return random.chance(0.06) ? std::ldexp(bell, 4 + std::abs(shift)) : bell;
    case Data::long_integers:  // Their products and sums fall on either side of being exact.
      return std::ldexp(std::round(std::ldexp(bell, std::abs(shift))), size > 0 ? 0 : -12);
    case Data::flat:
      return random.chance(shift > 0 ? 0.3 : 0) ? -std::numeric_limits<double>::infinity() : 0;
    default:
      return bell;
  }
}

}  // namespace

void Generator::step() {
  using Step = void (Generator::*)();
  if (takes_more(0.5)) {
    return (this->*random_.pick<Step>(
                       {&Generator::site, &Generator::site, &Generator::site,
                        &Generator::convolution, &Generator::convolution, &Generator::pooling,
                        &Generator::scatter, &Generator::scatter, &Generator::whole_line,
                        &Generator::whole_line, &Generator::bits, &Generator::recurrence}))();
  }
  const Step chosen =
      random_.pick<Step>({&Generator::arithmetic, &Generator::arithmetic, &Generator::arithmetic,
                          &Generator::arithmetic, &Generator::arithmetic, &Generator::arithmetic,
                          &Generator::function,   &Generator::function,   &Generator::function,
                          &Generator::selection,  &Generator::mark,       &Generator::mark,
                          &Generator::reduction,  &Generator::reduction,  &Generator::reduction,
                          &Generator::statistic,  &Generator::statistic,  &Generator::matmul,
                          &Generator::movement,   &Generator::choice});
  (this->*chosen)();
}

void Generator::arithmetic() {
  define_from(word({"X + ?",         "X + ?",       "X - ?",         "? - X",  "X * ?",
                    "X * ?",         "X / ?",       "? / X",         "X * X",  "X * ? * ?",
                    "X * ? / ? * ?", "X * ? + ?",   "X * ? - ? * ?", "X - X",  "-X",
                    "X * ? - X",     "(X + ?) - X", "fma(X, ?, ?)",  "X ** 3", "abs(X) ** 1.5",
                    "abs(X) ** ?"}));
}

void Generator::function() {
  if (random_.chance(0.4)) {
    const std::string name = word({"log", "log2", "log1p", "sqrt", "rsqrt", "rsqrt"});
    define_from(name + word({"(X)", "(abs(X))", "(X * X + 1e-6)"}) + maybe(0.3, " * ?"));
    return;
  }
  define_from(word({"exp", "exp", "exp2", "expm1", "tanh", "erf", "sin", "cos", "sigmoid",
                    "softplus", "silu", "gelu"}) +
              "(X)");
}

void Generator::selection() {
  define_from(
      word({"abs(X)", "maximum(X, ?)", "minimum(X, ?)", "clamp(X, -1, 1)", "floor(X)", "ceil(X)",
            "where(X > ?, X, ?)", "where((X <= ?) | (X == ?), ?, X)", "where(X != 0, 1 / X, 0)"}));
}

void Generator::mark() {
  const std::string format = narrow_format();
  const bool is_integer = format == "i8";
  switch (random_.between(0, 5)) {
    case 0:
      return define_from("shared(X)");
    case 1:
      return define_from("approximate(X, " + word({"relative=1e-4)", "absolute=1e-3)"}));
    case 2:
      return define_from(fill("allow(X, {}{})", {is_integer ? "bf16" : format, rounding()}));
    default:
      return define_from(fill("cast(X, {}{}){}", {format, rounding(), is_integer ? " * 0.5" : ""}));
  }
}

void Generator::reduction() {
  const int axis = random_.chance(0.85) ? 1 : 0;
  Shape shape = newest_.shape;
  const std::string arguments =
      fmt::format("{}, axis={}{}", newest_.name, axis, options(shape[axis]));
  if (random_.chance(0.3)) {
    define(call(word({"softmax", "softmax", "softmax", "log_softmax", "log_softmax", "cumsum",
                      "cummax"}),
                arguments),
           shape);
    return;
  }
  shape[axis] = 1;
  define(
      call(word({"sum", "sum", "sum", "mean", "mean", "var", "var", "amax", "amin", "logsumexp"}),
           arguments),
      shape);
}

// Adds a row statistic that flows back into its row, where errors are shared and can cancel.
void Generator::statistic() {
  const Variable row = newest_;
  const std::string more = options(row.shape[1]);
  const auto reduce = [&](const std::string& pattern, const std::string& name,
                          const std::string& of) {
    const std::string value = fill(pattern, {call(name, of + more)});
    return define(word({"shared(", "("}) + value + ")", {row.shape[0], 1}).name;
  };
  const std::string centre =
      reduce("{}", word({"mean", "mean", "sum", "logsumexp", "amax"}), row.name);
  const std::string centred =
      define(fill("{} {} {}", {row.name, word({"-", "-", "-", "*", "/"}), centre}), row.shape).name;
  if (random_.chance(0.6)) {
    const std::string spread = random_.chance(0.7)
                                   ? reduce("rsqrt({} + 1e-5)", "mean", centred + " * " + centred)
                                   : reduce("rsqrt({} + 1e-5)", "var", row.name);
    define(centred + " * " + spread, row.shape);
  }
}

void Generator::matmul() {
  const bool tensor_core = precision_ != "f64" && random_.chance(0.65);
  const Format format = tensor_core ? random_.pick({Format::f16, Format::bf16, Format::tf32,
                                                    Format::f32, Format::e4m3, Format::e5m2})
                                    : type_;
  Variable left = newest_;
  if (random_.chance(0.4)) {
    left = new_input(format, {rows_, random_.pick({2, 7, 16, 40})});
  } else if (tensor_core) {
    left.name = fill("{}({}, {})", {takes_more(0.5) ? "maybe" : word({"cast", "allow"}), left.name,
                                    std::string(name_of(format))});
  }
  const Shape shape{left.shape[0], random_.between(1, 3)};
  const Variable right = new_input(format, {left.shape[1], shape[1]});
  std::string more = maybe(0.4, ", order=contiguous");
  if (random_.chance(0.3)) {
    more += ", init=" + new_input(Format::f32, shape).name;
  }
  if (tensor_core) {
    more += format == Format::f16 && random_.chance(0.2) ? ", acc=f16" : ", acc=f32";
    more += ", unit=tensor_core";
  } else {
    more += options(left.shape[1] + 1);
  }
  define(fmt::format("matmul({}, {}{})", left.name, right.name, more), shape);
}

void Generator::movement() {
  const auto [name, shape, lines] = newest_;
  switch (random_.between(0, 5)) {
    case 0:
      return define_from("X - X[:, ::-1]");
    case 1:
      return define_from("X - X[:, :1]");
    case 2:
      return define_from("concat(X[:, 1:], -X[:, :1]) + X");
    case 3:
      return define_from(fmt::format("X - take(X, arange({}) // 2)", shape[0]));
    case 4:
      return define_from(fmt::format("X - gather(X, arange({})[None] // 2)", shape[1]));
    default:
      define(random_.chance(0.5) ? fmt::format("transpose({})", name)
                                 : fmt::format("reshape({}, -1, {})", name, shape[0]),
             {shape[1], shape[0]});
  }
}

// Adds a quantizer or a top-k, where later lines follow what the kernel chose to store.
void Generator::choice() {
  const auto [name, shape, lines] = newest_;
  const std::string first = fresh_name('a');
  const std::string second = fresh_name('b');
  const bool stores = random_.chance(0.7);
  if (random_.chance(0.25)) {
    const Shape kept{shape[0], random_.between(1, shape[1])};
    problem_.lines.push_back(fmt::format("{}, {} = topk({}, {}{})", first, second, name, kept[1],
                                         maybe(0.3, ", sorted=False")));
    if (stores) {
      store(second, "i32", kept);
    }
    define(first, kept);
    return;
  }
  const std::int64_t block = shape[1] % 2 == 0 && random_.chance(0.5) ? 2 : shape[1];
  const std::string codes = word({"e4m3", "e4m3", "e5m2", "e2m1", "i8", "i8"});
  const std::string scale = word({"f32", "f32", "f16", "e4m3", "e8m0"});
  problem_.lines.push_back(fill(
      "{}, {} = quantize({}, {}, block={}, scale={}, apply={}{}{}{}{}{})",
      {first, second, name, codes, std::to_string(block), scale,
       word({"divide", "divide", "multiply", "unrounded", "inverse"}), rounding(),
       maybe(scale == "e8m0" ? 1 : 0.1, ", scale_round=" + word({"up", "down"})),
       maybe(0.4, ", floor=1e-10"), maybe(0.2, ", limit=4"), maybe(0.1, ", tensor_scale=3.7")}));
  if (stores) {
    store(second, scale, {shape[0], shape[1] / block});
    store(first, codes, shape);
  }
  define(fmt::format("dequantize({}, {})", first, second), shape);
}

std::string Problem::text() const {
  return join(lines, "\n") + "\n";
}

std::string Problem::text_up_to(const Variable& variable) const {
  const std::vector<std::string> first(lines.begin(), lines.begin() + variable.lines);
  return fmt::format("{}\noutput y: f32{} = {}\n", join(first, "\n"), to_string(variable.shape),
                     variable.name);
}

Problem random_problem(std::uint64_t seed, Vocabulary vocabulary) {
  return Generator(seed, vocabulary).run();
}

Tensor random_tensor(Random& random, Format format, const Shape& shape) {
  const auto kinds = static_cast<std::int64_t>(Data::count);
  const Data data =
      random.chance(0.3) ? Data::normal : static_cast<Data>(random.between(0, kinds - 1));
  const double size = random.bell();
  const int shift = static_cast<int>(random.between(-12, 12));
  std::vector<double> values(element_count(shape));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const double value = random_value(random, data, format, i, size, shift);
    values[i] =
        std::isinf(value) ? value : std::clamp(value, info(format).lowest, info(format).max);
  }
  return Tensor::from_values(format, shape, values);
}

}  // namespace numoracle::soundness
