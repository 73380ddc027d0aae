#include "generator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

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

class Generator {
 public:
  Generator(std::uint64_t seed, Vocabulary vocabulary)
      : random_(seed),
        vocabulary_(vocabulary),
        rows_(random_.between(1, 4)),
        columns_(random_.pick({1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 16, 33})),
        type_(random_.pick({Format::f32, Format::f32, Format::bf16, Format::f16})) {}

  Problem run() {
    change_plan();
    newest_ = new_input(type_, {rows_, columns_});
    for (std::int64_t steps = random_.pick({1, 2, 2, 3, 4, 5, 7, 10}); steps > 0; --steps) {
      if (random_.chance(0.05)) {
        change_plan();
      }
      step();
    }
    if (random_.chance(0.3)) {
      output(any_variable());
    }
    output(newest_);
    return std::move(problem_);
  }

 private:
  using Word = const char*;

  // Fills each {} of a pattern. Braces fix the order in which the parts make their choices.
  static std::string fill(std::string pattern, std::initializer_list<std::string> parts) {
    for (const std::string& part : parts) {
      pattern.replace(pattern.find("{}"), 2, part);
    }
    return pattern;
  }

  std::string word(std::initializer_list<Word> words) { return random_.pick(words); }
  std::string maybe(double chance, const std::string& text) {
    return random_.chance(chance) ? text : "";
  }
  bool takes_more(double chance) {
    return vocabulary_ == Vocabulary::whole && random_.chance(chance);
  }
  std::string fresh_name(char letter) { return fmt::format("{}{}", letter, problem_.lines.size()); }

  void change_plan() {
    precision_ = word({"f32", "f32", "f32", "f32", "f32", "f32", "bf16", "f16", "f64"});
    problem_.lines.push_back("precision " + precision_);
    problem_.lines.push_back("math " + word({"precise", "fast"}));
  }

  Variable new_input(Format format, const Shape& shape) {
    const Variable input{fresh_name('x'), shape};
    problem_.lines.push_back(
        fmt::format("input {}: {}{}", input.name, name_of(format), to_string(shape)));
    problem_.inputs[input.name] = random_tensor(random_, format, shape);
    known_.push_back(input);
    return input;
  }

  // The shape is taken by value, as it may be that of `newest_`.
  Variable define(const std::string& expression, Shape shape) {
    const std::string name = fresh_name('v');
    problem_.lines.push_back(fmt::format("{} = {}", name, expression));
    newest_ = {name, std::move(shape), problem_.lines.size()};
    problem_.variables.push_back(newest_);
    known_.push_back(newest_);
    return newest_;
  }

  void store(const std::string& value, const std::string& format, const Shape& shape) {
    problem_.lines.push_back(
        fmt::format("output {}: {}{} = {}", fresh_name('y'), format, to_string(shape), value));
  }

  void output(const Variable& variable) {
    if (random_.chance(0.75)) {
      store(variable.name, precision_ == "f64" ? word({"f32", "f64"}) : "f32", variable.shape);
      return;
    }
    const std::string format = narrow_format();
    store(fill("cast({}, {}{})", {variable.name, format, rounding()}), format, variable.shape);
  }

  Variable any_variable() { return known_[random_.between(0, std::ssize(known_) - 1)]; }

  // Returns something that broadcasts with `shape`, which grows to hold both.
  std::string partner(Shape& shape) {
    if (random_.chance(0.15)) {
      return word(
          {"1", "2", "0.5", "3", "0.1", "1e-6", "300", "0.001", "(-1.5)", "0", "(1 / 300)"});
    }
    Variable other = any_variable();
    const auto fits = [&](int axis) {
      return other.shape[axis] == shape[axis] || other.shape[axis] == 1 || shape[axis] == 1;
    };
    if (!fits(0) || !fits(1) || random_.chance(0.25)) {
      other = new_input(random_.pick({type_, type_, Format::f32}),
                        {random_.chance(0.7) ? shape[0] : 1, random_.chance(0.7) ? shape[1] : 1});
    }
    shape = {std::max(shape[0], other.shape[0]), std::max(shape[1], other.shape[1])};
    return other.name;
  }

  // In a pattern, X is the newest variable and each ? is a partner.
  void define_from(const std::string& pattern) {
    const Variable subject = newest_;
    Shape shape = subject.shape;
    std::string expression;
    for (const char symbol : pattern) {
      expression += symbol == 'X'   ? subject.name
                    : symbol == '?' ? partner(shape)
                                    : std::string{symbol};
    }
    define(expression, shape);
  }

  std::string narrow_format() {
    if (takes_more(0.15)) {
      return word({"e4m3fnuz", "e5m2fnuz"});
    }
    return word({"bf16", "bf16", "f16", "f16", "f32", "tf32", "e4m3", "e5m2", "e2m1", "i8"});
  }

  std::string rounding() {
    return maybe(0.3,
                 ", round=" + word({"zero", "away", "up", "down", "stochastic", "nearest_zero"}));
  }

  std::string options(std::int64_t length) {
    const std::int64_t least =
        std::max<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(length - 1)), 1);
    return fill("{}{}", {maybe(0.4, fmt::format(", depth={}", least + random_.between(0, 2))),
                         maybe(precision_ == "f32" ? 0.05 : 0.4,
                               ", acc=" + word({"f32", "f32", "f16", "bf16"}))});
  }

  // Some reductions take an argument that grants a further form.
  std::string call(const std::string& name, const std::string& arguments) {
    const bool takes_logits = name.ends_with("softmax") || name == "logsumexp";
    const bool merges = name == "mean" || name == "var";
    return fill("{}({}{}{})", {name, arguments, maybe(takes_logits ? 0.3 : 0, ", contracted=True"),
                               maybe(merges ? 0.2 : 0, ", lopsided=True")});
  }

  void step() {
    using Step = void (Generator::*)();
    if (takes_more(0.5)) {
      return (this->*random_.pick<Step>({&Generator::site, &Generator::site, &Generator::site,
                                         &Generator::convolution, &Generator::convolution,
                                         &Generator::pooling, &Generator::scatter,
                                         &Generator::scatter, &Generator::whole_line,
                                         &Generator::whole_line, &Generator::bits}))();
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

  void arithmetic() {
    define_from(word({"X + ?",         "X + ?",       "X - ?",         "? - X",  "X * ?",
                      "X * ?",         "X / ?",       "? / X",         "X * X",  "X * ? * ?",
                      "X * ? / ? * ?", "X * ? + ?",   "X * ? - ? * ?", "X - X",  "-X",
                      "X * ? - X",     "(X + ?) - X", "fma(X, ?, ?)",  "X ** 3", "abs(X) ** 1.5",
                      "abs(X) ** ?"}));
  }

  void function() {
    if (random_.chance(0.4)) {
      const std::string name = word({"log", "log2", "log1p", "sqrt", "rsqrt", "rsqrt"});
      define_from(name + word({"(X)", "(abs(X))", "(X * X + 1e-6)"}) + maybe(0.3, " * ?"));
      return;
    }
    define_from(word({"exp", "exp", "exp2", "expm1", "tanh", "erf", "sin", "cos", "sigmoid",
                      "softplus", "silu", "gelu"}) +
                "(X)");
  }

  void selection() {
    define_from(word({"abs(X)", "maximum(X, ?)", "minimum(X, ?)", "clamp(X, -1, 1)", "floor(X)",
                      "ceil(X)", "where(X > ?, X, ?)", "where((X <= ?) | (X == ?), ?, X)",
                      "where(X != 0, 1 / X, 0)"}));
  }

  void mark() {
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
        return define_from(
            fill("cast(X, {}{}){}", {format, rounding(), is_integer ? " * 0.5" : ""}));
    }
  }

  void reduction() {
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
  void statistic() {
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
        define(fill("{} {} {}", {row.name, word({"-", "-", "-", "*", "/"}), centre}), row.shape)
            .name;
    if (random_.chance(0.6)) {
      const std::string spread = random_.chance(0.7)
                                     ? reduce("rsqrt({} + 1e-5)", "mean", centred + " * " + centred)
                                     : reduce("rsqrt({} + 1e-5)", "var", row.name);
      define(centred + " * " + spread, row.shape);
    }
  }

  void matmul() {
    const bool tensor_core = precision_ != "f64" && random_.chance(0.65);
    const Format format = tensor_core ? random_.pick({Format::f16, Format::bf16, Format::tf32,
                                                      Format::f32, Format::e4m3, Format::e5m2})
                                      : type_;
    Variable left = newest_;
    if (random_.chance(0.4)) {
      left = new_input(format, {rows_, random_.pick({2, 7, 16, 40})});
    } else if (tensor_core) {
      left.name = fill("{}({}, {})", {takes_more(0.5) ? "maybe" : word({"cast", "allow"}),
                                      left.name, std::string(name_of(format))});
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

  void movement() {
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
  void choice() {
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

  // The steps from here on are those that only the whole vocabulary has.

  void site() {
    const std::string format = narrow_format();
    const std::string mark =
        fill("maybe({}, {}{})", {word({"X", "X", "X * ?", "X / ?", "X + ?"}),
                                 format == "i8" ? "bf16" : format, rounding()});
    define_from(
        fill(word({"{}", "{}", "{} * ?", "{} + ?", "{} ** 3", "maybe({} * ?, bf16) * ?"}), {mark}));
  }

  // The newest variable is the image, laid out in 1 to 3 axes.
  void convolution() {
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

  void pooling() {
    define_from(word({"amax(window(X, 3, padding=1, fill=-inf), keepdims=False)",
                      "mean(window(X, (3, 3), padding=1), keepdims=False)",
                      "sum(window(X, 2, padding=1, dilation=2), keepdims=False) - X",
                      "pad(X, (1, -1), mode=replicate) - X", "pad(X, (-1, 1), value=0.1)",
                      "X - flip(X, axis=(0, 1))", "X * roll(X, 1)", "where(isnan(X), ?, X)",
                      "where(isfinite(X), X, 0)", "where(isnan(X * 0), 1, X)"}));
  }

  // The indices are fixed, or else a choice that roundings may leave open.
  void scatter() {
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

  void whole_line() {
    define_from(word({"cumprod(X)", "cumprod(X)", "cumprod(X, axis=0)", "cumprod(sigmoid(X))",
                      "cumprod(1 + X * 0.001)", "X * prod(X)", "X / prod(X, axis=0)", "sort(X)",
                      "sort(X, descending=True)", "sort(X, axis=0)",
                      "gather(X, argsort(X, axis=0), axis=0)"}));
  }

  // The integers come from a cast, so that some of them are in doubt.
  void bits() {
    const auto whole = [&](const std::string& of) {
      return fill("cast({}, {})", {of, word({"i8", "u8", "i32"})});
    };
    const std::string left = whole(word({"X", "X * 16", "X * 1e6"}));
    const std::string right =
        random_.chance(0.5) ? whole("X * ?") : word({"15", "-2", "0xF0", "3"});
    define_from(fill(
        word({"({} & {}) * 0.5", "({} | {}) * 0.5", "({} ^ ~{}) * 0.5", "({} >> ({} & 7)) * 0.5",
              "wrap({} << ({} & 15), i8) * 0.5", "[-1.0, -0.3, 0.1, 1][({} ^ {}) & 3] * ?"}),
        {left, right}));
  }

  Random random_;
  Vocabulary vocabulary_;
  std::int64_t rows_;
  std::int64_t columns_;
  Format type_;
  std::string precision_;
  Problem problem_;
  std::vector<Variable> known_;
  Variable newest_;
};

}  // namespace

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
