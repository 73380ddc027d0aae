// Writes one random reference, a step at a time. Each step adds lines that read the newest
// variable.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <string>
#include <utility>
#include <vector>

#include "generator.hpp"

namespace numoracle::soundness {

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

  // generator.cpp defines the steps of the core vocabulary.
  void step();
  void arithmetic();
  void function();
  void selection();
  void mark();
  void reduction();
  void statistic();
  void matmul();
  void movement();
  void choice();

  // further_steps.cpp defines the others.
  void site();
  void convolution();
  void pooling();
  void scatter();
  void whole_line();
  void bits();
  void recurrence();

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

}  // namespace numoracle::soundness
