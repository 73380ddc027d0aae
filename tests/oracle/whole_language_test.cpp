// These tests show that the rules of `maybe`, convolutions, scatters, line products, sorts and bit
// operators are sharp. The soundness search shows that they hold.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "example.hpp"
#include "numeric/encoding.hpp"
#include "testing.hpp"

namespace numoracle::oracle::test {
namespace {

Example on_f32(const Numbers& x, const std::string& body) {
  return Example(fmt::format("input x: f32[{}]\n{}", x.size(), body), {{"x", x}});
}

bool holds_regions_of(const Example& wide, const Example& narrow) {
  return std::ranges::equal(wide.regions(), narrow.regions(),
                            [](Interval a, Interval b) { return a.lo <= b.lo && a.hi >= b.hi; });
}

TEST_CASE("maybe admits a value and its rounding, and nothing beyond them") {
  const Example example = on_f32({1 + 0x1p-10, 3}, "output y: f32[2] = maybe(x, bf16)");
  CHECK(example.verdict_on({1 + 0x1p-10, 3}) == Verdict::accepted);
  CHECK(example.verdict_on({1, 3}) == Verdict::accepted);
  CHECK(example.verdict_on({1 + 0x1p-9, 3}) == Verdict::rejected);
  CHECK(example.verdict_on({1, 3 + 0x1p-22}) == Verdict::rejected);
}

TEST_CASE("each reader of a maybe chooses for itself") {
  const Example example = on_f32({1 + 0x1p-10}, "v = maybe(x, bf16)\noutput y: f32[1] = v - v");
  CHECK(example.verdict_on({0x1p-10}) == Verdict::accepted);
  CHECK(example.verdict_on({0x1p-9}) == Verdict::rejected);
}

// A search over the sites prunes with `maybe`, and would otherwise lose the subset that fits.
TEST_CASE("the regions under maybe hold those of every choice of its sites") {
  for (const char* body : {"second(first(x * w) * z) * w", "first(x / w) ** 3 * second(z)",
                           "broadcast(mean(first(x)) + 0 * var(second(x)), 8, 8)",
                           "matmul(first(x + 0), second(w + 0), unit=tensor_core, depth=3)",
                           "matmul(transpose(first(x + 0)), second(w + 0), unit=tensor_core)"}) {
    INFO(body);
    const auto with = [&](const char* first, const char* second) {
      return Example(
          fmt::format("input x: bf16[8, 8]\ninput w: bf16[8, 8]\ninput z: f32[8, 8]\n"
                      "def first(v): return {}\ndef second(v): return {}\noutput y: f32[8, 8] = {}",
                      first, second, body));
    };
    const Example open = with("maybe(v, bf16)", "maybe(v, bf16)");
    for (const char* first : {"v", "cast(v, bf16)"}) {
      CHECK(holds_regions_of(open, with(first, "v")));
      CHECK(holds_regions_of(open, with(first, "cast(v, bf16)")));
    }
  }
}

TEST_CASE("a product may be associated across any number of maybe") {
  const Example example = on_f32({0x1p-100}, R"(v = x
for i in range(8):
    v = maybe(v * 3, bf16)
output y: f32[1] = v * 1e36)");
  CHECK(example.power().uncertified == 1);
}

TEST_CASE("a convolution rejects a flipped kernel and wrong padding") {
  const std::string inputs =
      "input x: bf16[2, 4, 6, 6]\ninput w: bf16[4, 4, 3, 3]\n"
      "output y: bf16[2, 4, 6, 6] = ";
  const Example example(inputs + "conv(x, w, padding=1, unit=tensor_core)");
  CHECK(example.verdict(example.outputs()) == Verdict::accepted);
  for (const char* fault :
       {"conv(x, flip(w), padding=1)", "conv(pad(x, (1, 1, 1, 1), replicate), w)",
        "cast(conv(x, w, padding=1), bf16, round=zero)"}) {
    CHECK(example.verdict(example.outputs_of(inputs + fault)) == Verdict::rejected);
  }
}

TEST_CASE("a NaN reaches only the places of a transposed convolution that it is sent to") {
  const Example example = on_f32(
      {1, NAN, 2},
      "output y: f32[7] = conv_transpose(x[None, None], stack(1, 2, 3)[None, None], stride=2)");
  CHECK(example.verdict_on({1, 2, NAN, NAN, NAN, 4, 6}) == Verdict::accepted);
  CHECK(example.verdict_on({1, 2, NAN, NAN, NAN, NAN, 6}) == Verdict::rejected);
}

TEST_CASE("a kernel may skip the padding that an infinite weight would turn into NaN") {
  const Example example = on_f32(
      {1, 2}, "output y: f32[3] = conv(x[None, None], stack(inf, 1)[None, None], padding=1)");
  CHECK(example.verdict_on({1, INFINITY, INFINITY}) == Verdict::inconclusive);
  CHECK(example.verdict_on({1, 5, INFINITY}) == Verdict::rejected);
}

TEST_CASE("any writer of a place may win a scatter, and a scatter_add loses none") {
  const Example scatter = on_f32({1, 2, 4}, "output y: f32[3] = scatter(-x, [0, 0, 2], x)");
  CHECK(scatter.verdict_on({1, -2, 4}) == Verdict::accepted);
  CHECK(scatter.verdict_on({2, -2, 4}) == Verdict::accepted);
  CHECK(scatter.verdict_on({-1, -2, 4}) == Verdict::rejected);
  const Example sums = on_f32({1, 2, 4}, "output y: f32[3] = scatter_add(x, [0, 0, 2], x)");
  CHECK(sums.verdict_on({4, 2, 8}) == Verdict::accepted);
  CHECK(sums.verdict_on({3, 2, 8}) == Verdict::rejected);
  CHECK(on_f32({1, 2}, "output y: f32[2] = scatter(x, [0, 2], x)").power().uncertified == 2);
}

TEST_CASE("a running product takes one rounding for each factor") {
  const Numbers x = noise(4096, 1, 0.1, 1.005);
  const Example example = on_f32(x, "output y: f32[4096] = cumprod(x)");
  const std::vector<Interval> bounds = example.unrounded();
  for (const std::size_t i : {1, 100, 4095}) {
    CHECK(radius(bounds[i]) / middle(bounds[i]) <= 1.001 * u * static_cast<double>(i));
  }
  CHECK(example.verdict(example.outputs()) == Verdict::accepted);
}

TEST_CASE("sorted values are exact even where their indices tie") {
  const Example example = on_f32({2, 9, 1, 2}, "output y: f32[4] = sort(x)");
  CHECK(example.verdict_on({1, 2, 2, 9}) == Verdict::accepted);
  CHECK(example.verdict_on({1, 1, 2, 9}) == Verdict::rejected);
  const Example indices = on_f32({2, 9, 1, 2}, "output y: i32[4] = argsort(x)");
  CHECK(indices.verdict_on({2, 3, 0, 1}) == Verdict::accepted);
  CHECK(indices.verdict_on({2, 0, 0, 1}) == Verdict::rejected);
}

TEST_CASE("isnan is decided for a value that is only known to within its roundings") {
  const Example example = on_f32({-1, 3}, "output y: bool[2] = isnan(x / 3 + stack(nan, 0))");
  CHECK(example.verdict_on({1, 0}) == Verdict::accepted);
  CHECK(example.verdict_on({1, 1}) == Verdict::rejected);
}

TEST_CASE("packed codes are unpacked exactly, the one that holds the sign included") {
  const Example example("input q: i32[1]\noutput y: f32[3] = [0, 0.5, 1, 2][(q >> [0, 2, 30]) & 3]",
                        {{"q", {-0x40000000 + 9}}});
  CHECK(example.verdict_on({0.5, 1, 2}) == Verdict::accepted);
  CHECK(example.verdict_on({0.5, 1, 1}) == Verdict::rejected);
}

TEST_CASE("a bit pattern has one value, and that value has the one pattern") {
  for (const Format format : {Format::f32, Format::bf16, Format::f16, Format::e4m3, Format::e5m2,
                              Format::e4m3fnuz, Format::e5m2fnuz, Format::e2m1, Format::e8m0}) {
    INFO(name_of(format));
    const std::uint64_t count =
        format == Format::e2m1 ? 16 : std::uint64_t{1} << (8 * info(format).bytes);
    Numbers codes;
    Numbers values;
    for (std::uint64_t i = 0; i < 1024; ++i) {
      for (const std::uint64_t code : {i * count / 1024, i * 2654435761 % count, i % count}) {
        if (std::abs(decode(code, format)) > 0) {
          codes.push_back(static_cast<double>(code));
          values.push_back(decode(code, format));
        }
      }
    }
    const auto gives = [&](const std::string& value, const Numbers& expected) {
      const Example example(
          fmt::format("input i: i64[{0}]\ninput x: f32[{0}]\noutput y: f64[{0}] = {1}, {2})",
                      codes.size(), value, name_of(format)),
          {{"i", codes}, {"x", values}});
      return example.outputs().at("y").values() == expected &&
             std::ranges::equal(example.regions(), expected, [](Interval region, double y) {
               return region.lo == y && region.hi == y;
             });
    };
    CHECK(gives("from_bits(i", values));
    CHECK(gives("to_bits(x", codes));
  }
}

TEST_CASE("a value that rounds to zero keeps its sign bit, and an exact zero may have either") {
  const Example example = on_f32({-1e-9, 1e-9, 0}, "output y: u8[3] = to_bits(x, e4m3)");
  CHECK(example.verdict_on({0x80, 0, 0}) == Verdict::accepted);
  CHECK(example.verdict_on({0x80, 0, 0x80}) == Verdict::accepted);
  CHECK(example.verdict_on({0x80, 0x80, 0}) == Verdict::rejected);
}

}  // namespace
}  // namespace numoracle::oracle::test
