// The groups `integers` and `needle`, which follow the sums of a reference.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "inputs/inputs.hpp"
#include "numeric/rounding.hpp"
#include "testing.hpp"

namespace numoracle::inputs {
namespace {

struct Summing {
  explicit Summing(const std::string& text, const std::string& written = "{}")
      : reference(reference::Reference::parse(text, "test.ref")),
        program(reference.bind({})),
        recipes(read_recipes(json::parse(written, "kernel.json"), reference, {})) {}

  bool takes(const std::string& group) const { return applies({group, group}, recipes, program); }
  std::vector<double> input(const std::string& group, const std::string& name) const {
    return make(program, {}, {group, group}, recipes, 1).at(name).values();
  }

  reference::Reference reference;
  ir::Program program;
  Recipes recipes;
};

// Gives the values as multiples of the largest power of two that divides them all.
std::vector<double> in_quanta(std::vector<double> values) {
  const auto are_multiples = [&](double quantum) {
    return std::ranges::all_of(values, [&](double x) { return std::fmod(x, quantum) == 0; });
  };
  double quantum = 1024;
  while (!are_multiples(quantum)) {
    quantum /= 2;
  }
  std::ranges::transform(values, values.begin(), [&](double x) { return x / quantum; });
  return values;
}

// Lists the places along an axis at which some element is other than `empty`.
std::set<std::size_t> places_in_use(const std::vector<double>& values, std::size_t stride,
                                    std::size_t length, double empty = 0) {
  std::set<std::size_t> places;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != empty) {
      places.insert(i / stride % length);
    }
  }
  return places;
}

TEST_CASE("the groups that follow sums apply only where there is one") {
  const Summing elementwise("input x: f32[4, 9]\noutput y: f32[4, 9] = x / amax(x)");
  CHECK_FALSE(elementwise.takes("integers"));
  CHECK_FALSE(elementwise.takes("needle"));
  const Summing curved("input x: f32[4, 9]\noutput y: f32[4, 1] = sum(cos(x))");
  CHECK(curved.takes("integers"));
  CHECK_FALSE(curved.takes("needle"));
}

TEST_CASE("integers are signed, never zero, and as large as an exact sum can take") {
  const Summing squares("input x: f32[2, 4096]\noutput y: f32[2, 1] = sum(x ** 2)");
  const std::vector<double> x = in_quanta(squares.input("integers", "x"));
  CHECK(std::ranges::count(x, 0) == 0);
  CHECK(std::ranges::count_if(x, [](double v) { return v < 0; }) > 3900);
  double total = 0;
  std::for_each(x.begin(), x.begin() + 4096, [&](double v) { total += v * v; });
  CHECK(total < 0x1p24);
  CHECK(total > 0x1p21);
}

TEST_CASE("the first operand of an f32 product has integers that tf32 does not hold") {
  const std::string start =
      "input a: f32[2, 16384]\ninput b: f32[16384, 2]\noutput y: f32[2, 2] = ";
  const auto beyond_tf32 = [](const std::vector<double>& values) {
    return std::ranges::count_if(values, [](double x) { return round_to(x, Format::tf32) != x; });
  };
  CHECK(beyond_tf32(Summing(start + "a @ b").input("integers", "a")) > 100);
  CHECK(beyond_tf32(Summing(start + "matmul(a, b, unit=tensor_core)").input("integers", "a")) == 0);
}

TEST_CASE("integers keep what a recipe says of its input") {
  const Summing kernel(
      "input x: f32[8, 64]\ninput g: f32[64]\ninput scale: f32[8, 1]\ninput t: f32[64]\n"
      "output y: f32[8, 1] = sum(x * g * t) * scale",
      R"({"g": {"kind": "uniform", "low": 0.3, "high": 0.4}, "t": [0.1]})");
  const std::vector<double> g = kernel.input("integers", "g");
  CHECK(std::ranges::min(g) >= 0.3);
  CHECK(std::ranges::max(g) <= 0.4);
  CHECK(kernel.input("integers", "t")[0] == 0.1F);
  for (const double scale : kernel.input("integers", "scale")) {
    CHECK(std::set{0.25, 0.5, 1.0, 2.0, 4.0}.contains(scale));
  }
}

TEST_CASE("integer logits are zero or masked, along the axis of their softmax") {
  const Summing kernel("input x: bf16[1000, 4]\noutput y: bf16[1000, 4] = softmax(x, axis=0)");
  const std::vector<double> x = kernel.input("integers", "x");
  CHECK(std::set(x.begin(), x.end()) == std::set{-HUGE_VAL, 0.0});
  std::vector<int> zeros(4);
  for (std::size_t i = 0; i < x.size(); ++i) {
    zeros[i % 4] += x[i] == 0 ? 1 : 0;
  }
  CHECK(zeros[0] < 50);
  CHECK(zeros[3] == 1000);
  CHECK(std::count(x.end() - 4, x.end(), 0) == 4);
}

TEST_CASE("needles lie along the longest sum, half of them at its end and an eighth at its start") {
  const Summing attention(
      "input q: f16[2, 4, 16]\ninput k: f16[1, 1000, 16]\ninput v: f16[1, 1000, 64]\n"
      "p = softmax(q @ transpose(repeat(k, 2, axis=0)))\n"
      "output y: f16[2, 4, 64] = p @ repeat(v, 2, axis=0)");
  const std::vector<double> v = attention.input("needle", "v");
  const std::set<std::size_t> keys = places_in_use(v, 64, 1000);
  CHECK(keys.size() == 128);
  CHECK(std::distance(keys.find(1000 - 64), keys.end()) == 64);
  CHECK(std::distance(keys.begin(), keys.find(15)) == 15);
  CHECK(v.size() - std::ranges::count(v, 0) == 128);
  CHECK(places_in_use(v, 1, 64).size() == 64);
  CHECK(std::ranges::count(attention.input("needle", "q"), 0) == 0);
}

TEST_CASE("needles empty one factor of a product, and every term of an addition") {
  const Summing kernel(
      "input a: f32[500, 8]\ninput b: f32[500, 8]\ninput c: f32[500, 8]\n"
      "output y: f32[2, 1, 8] = sum(reshape((a + b) * c, 2, 250, 8), axis=1)");
  CHECK(places_in_use(kernel.input("needle", "a"), 8, 500).size() == 128);
  CHECK(places_in_use(kernel.input("needle", "b"), 8, 500).size() == 128);
  CHECK(places_in_use(kernel.input("needle", "c"), 8, 500).size() == 500);
}

TEST_CASE("two distributions keep their needles at the same places") {
  const Summing kernel(
      "input p: f32[4, 900]\ninput log_q: f32[4, 900]\n"
      "output y: f32[4, 1] = sum(where(p > 0, p * (log(p) - log_q), 0))",
      R"({"p": "probabilities", "log_q": "log_probabilities"})");
  const std::set<std::size_t> kept = places_in_use(kernel.input("needle", "p"), 1, 3600);
  CHECK(kept.size() == 128);
  CHECK(kept == places_in_use(kernel.input("needle", "log_q"), 1, 3600, -HUGE_VAL));
}

TEST_CASE("needles among logits are the only ones that are not masked") {
  const auto length = GENERATE(2, 3, 127, 129, 5000);
  const Summing kernel(
      fmt::format("input x: f32[64, {0}]\noutput y: f32[64, {0}] = softmax(x)", length));
  const std::vector<double> x = kernel.input("needle", "x");
  CHECK(std::ssize(places_in_use(x, 1, length, -HUGE_VAL)) == std::min(length, 128));
  CHECK(places_in_use(x, length, 64, -HUGE_VAL).size() == 64);
}

}  // namespace
}  // namespace numoracle::inputs
