// The ladder finds the sites at which a kernel rounds, and says what it found.

#include "check/ladder.hpp"

#include <fmt/core.h>

#include "kernels.hpp"
#include "support/error.hpp"
#include "testing.hpp"

namespace numoracle::check {
namespace {

using reference::Reference;
using reference::SiteChoice;

std::string gated_norm(int rows = 16) {
  return fmt::format(R"(input x: bf16[{0}, 256]
input w: bf16[256]
math fast
rstd = rsqrt(mean(x * x) + 1e-6)  # from model.py:10
n = site(x * rstd, bf16)  # from model.py:11: n = x * rstd
h = site(n * w, bf16)  # from model.py:12
g = site(silu(x), bf16)  # from my models/gate.py:3
output y: bf16[{0}, 256] = site(h * g, bf16) + x  # from model.py:14
)",
                     rows);
}

// Site i rounds if bit i of the subset is set.
std::string kernel_with(const std::string& text, unsigned subset) {
  const Reference open = Reference::parse(text, "kernel.ref");
  std::vector<SiteChoice> choices(open.sites().size());
  for (std::size_t site = 0; site < open.sites().size(); ++site) {
    choices[site] = (subset >> site & 1) != 0 ? SiteChoice::cast : SiteChoice::skip;
  }
  return open.pinned(choices).text();
}

std::string replacing(std::string text, const std::string& old, const std::string& other) {
  return text.replace(text.find(old), old.size(), other);
}

Request run_against(const std::string& reference, const std::string& kernel) {
  const Tensors inputs = random_inputs(reference);
  return request_for(reference, inputs, outputs_of(kernel, inputs));
}

std::string rounding_field(const Judgement& result, const std::string& key) {
  return result.details.at("rounding").at(key).dump();
}

TEST_CASE("pinning rewrites each site and keeps every line") {
  const std::string head = "input x: T[N]\n";
  const Reference open = Reference::parse(head + R"(a = site(x + 1, T)  # first
b = site(site(a, T, group=4) * x[0:1],
         T) * 2
output y: T[N] = site(a - b, T, group=4) * site(b, f16)
)",
                                          "a.ref");
  REQUIRE(open.sites().size() == 4);
  CHECK(open.pinned(std::vector(4, SiteChoice::skip)).text() == head + R"(a = x + 1  # first
b = (a * x[0:1]
         ) * 2
output y: T[N] = (a - b) * b
)");
  CHECK(open.pinned({SiteChoice::allow, SiteChoice::cast, SiteChoice::maybe, SiteChoice::skip})
            .text() == head + R"(a = allow(x + 1, T)  # first
b = maybe(cast(a, T) * x[0:1],
         T) * 2
output y: T[N] = cast(a - b, T) * b
)");
}

TEST_CASE("a helper or a variable may be called site") {
  const std::string head = "input x: f32[2]\n";
  CHECK(Reference::parse(head + "def site(a): return a\noutput y: f32[2] = site(x)", "a.ref")
            .sites()
            .empty());
  CHECK(Reference::parse(head + "site = x\noutput y: f32[2] = site", "a.ref").sites().empty());
  CHECK_CONTAINS(testing::error_of<InputError>(
                     [&] { Reference::parse(head + "output y: f32[2] = site(x)", "a.ref"); }),
                 "a.ref:2:20: a site is written");
}

TEST_CASE("every subset of the sites is found, and the pinned reference is that kernel's") {
  for (unsigned subset = 0; subset < 16; ++subset) {
    const std::string kernel = kernel_with(gated_norm(), subset);
    const Judgement result = judged(run_against(gated_norm(), kernel));
    CHECK(result.verdict == Verdict::accepted);
    CHECK(result.pinned.value().text() == kernel);
    CHECK(rounding_field(result, "rung") == (subset == 0    ? R"("exact")"
                                             : subset == 15 ? R"("eager")"
                                                            : R"("sites")"));
  }
}

TEST_CASE("a rejection names the lower rung that fits") {
  Request request = run_against(gated_norm(), kernel_with(gated_norm(), 0b0101));
  CHECK_CONTAINS(judged(request).text, "2 of 4 sites (model.py:11, my models/gate.py:3)");
  request.rounding = Rung::eager;
  const Judgement result = judged(request);
  CHECK(result.verdict == Verdict::rejected);
  CHECK(rounding_field(result, "rung") == "null");
  CHECK_CONTAINS(result.text, R"(rounding="sites" or --rounding sites)");
}

TEST_CASE("a site that rounds in only some columns fits only anywhere") {
  const std::string kernel =
      replacing(kernel_with(gated_norm(), 0), "n = x * rstd",
                "n = where(arange(256) < 128, cast(x * rstd, bf16), x * rstd)");
  Request request = run_against(gated_norm(), kernel);
  const Judgement strict = judged(request);
  CHECK(strict.verdict == Verdict::rejected);
  CHECK(rounding_field(strict, "lower") == R"("anywhere")");
  request.rounding = Rung::anywhere;
  const Judgement lenient = judged(request);
  CHECK(lenient.verdict == Verdict::accepted);
  CHECK(rounding_field(lenient, "rung") == R"("anywhere")");
}

TEST_CASE("a fault is explained against the nearest subset, at its place in the source") {
  const std::string kernel = replacing(kernel_with(gated_norm(), 0b0011), "(h * g) + x",
                                       "cast(h * g + x, bf16, round=zero)");
  const Judgement result = judged(run_against(gated_norm(), kernel));
  CHECK(result.verdict == Verdict::rejected);
  CHECK(rounding_field(result, "kept") == "[0,1]");
  CHECK_CONTAINS(result.text, "a truncating store at model.py:14");
}

TEST_CASE("the subset of an earlier check costs one trial, and a wrong one does no harm") {
  Request request = run_against(gated_norm(), kernel_with(gated_norm(), 0b0110));
  request.kept = {1, 2};
  CHECK(rounding_field(judged(request), "trials") == "1");
  request.kept = {0, 99};
  CHECK(rounding_field(judged(request), "kept") == "[1,2]");
  request.kept = {1, 2};
  request.rounding = Rung::exact;
  CHECK(judged(request).verdict == Verdict::rejected);
}

TEST_CASE("a search on a sample is confirmed on every element") {
  const std::string text = gated_norm(1024);
  const Tensors inputs = random_inputs(text);
  Tensors outputs = outputs_of(kernel_with(text, 0b1001), inputs);
  CHECK(rounding_field(judged(request_for(text, inputs, outputs)), "kept") == "[0,3]");
  outputs["y"] = with_element(outputs["y"], 777 * 256 + 5, 1000);
  const Fitted fitted = fit_sites(Reference::parse(text, "a.ref"), {{{}, inputs, outputs}}, {});
  CHECK(!fitted.rung);
  CHECK(!fitted.lower);
  CHECK(!fitted.exhausted);
}

TEST_CASE("one subset must explain every run") {
  const Reference open = Reference::parse(gated_norm(), "a.ref");
  const auto run = [](unsigned subset, std::uint64_t seed) {
    const Tensors inputs = random_inputs(gated_norm(), seed);
    return Observation{{}, inputs, outputs_of(kernel_with(gated_norm(), subset), inputs)};
  };
  CHECK(fit_sites(open, {run(2, 1), run(2, 2)}, {}).kept == std::vector{1});
  CHECK(!fit_sites(open, {run(2, 1), run(4, 2)}, {}).rung);
}

// Each site adds its own rounding error or none, and the outputs ask for a sum that is half a
// rounding error off. `maybe` admits that until the last site is decided.
TEST_CASE("a search that runs out of trials is inconclusive") {
  std::string text = "input x: f32[1]\ntotal = 0\n";
  for (int site = 0; site < 20; ++site) {
    text += "total += site(x, bf16) - x\n";
  }
  const auto one = [](double value) { return Tensor::from_values(Format::f32, {1}, {&value, 1}); };
  const Judgement result = judged(request_for(
      text + "output y: f32[1] = total\n", {{"x", one(1 - 0x1p-10)}}, {{"y", one(10.5 / 1024)}}));
  CHECK(result.verdict == Verdict::inconclusive);
  CHECK_CONTAINS(result.text, "gave up after");
}

TEST_CASE("a wide pass names the line at which the regions grew") {
  const std::string text = R"(input x: bf16[4, 512]
input w: bf16[512, 8]
h = allow(x * 1.1, bf16)  # from model.py:1
p = h @ w  # from model.py:2
output y: bf16[4, 8] = p * 3  # from model.py:3
)";
  const std::string report = judged(run_against(text, text)).text;
  CHECK_CONTAINS(report, "0 uncertified, but the regions are wide\n");
  CHECK_CONTAINS(report, "grow most at model.py:2 matmul");
}

}  // namespace
}  // namespace numoracle::check
