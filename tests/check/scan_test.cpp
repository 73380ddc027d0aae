// A scan is its body applied in order, and a long one costs no more than its length.

#include <fmt/core.h>

#include "kernels.hpp"
#include "oracle/stages.hpp"
#include "support/error.hpp"
#include "testing.hpp"

namespace numoracle::check {
namespace {

std::vector<double> scanned(const std::string& lines) {
  return outputs_of("x = reshape(arange(1, 7), 2, 3) * 1.0\n" + lines, {}).at("y").values();
}

// The state of each head is a matrix, which the step reads whole.
std::string delta_rule(int length, const std::string& kept = "s") {
  return fmt::format(R"(input q: bf16[2, {0}, 8]
input k: bf16[2, {0}, 8]
input v: bf16[2, {0}, 8]
def step(s, q, k, v):
    key = k[:, None] * rsqrt(sum(k * k))[:, None]
    s = s + transpose(key) * (0.5 * (v[:, None] - key @ s))
    return {1}, (q[:, None] @ s)[:, 0]
last, o = scan(step, broadcast(0.0, 2, 8, 8), q, k, v, axis=1)
output y: bf16[2, {0}, 8] = o
)",
                     length, kept);
}

TEST_CASE("a scan carries its states and stacks its results") {
  const std::string step = "def step(h, a):\n  h = 10 * h + a\n  return h, h\n";
  CHECK(scanned(step + "output y: f32[2, 3] = scan(step, 0, x, axis=-1)[1]") ==
        std::vector<double>{1, 12, 123, 4, 45, 456});
  CHECK(scanned(step + "output y: f32[2, 3] = scan(step, 0, x, reverse=True)[1]") ==
        std::vector<double>{41, 52, 63, 4, 5, 6});
  CHECK(scanned("def step(m, n, a, b): return m + a, n * b\n"
                "m, n = scan(step, (0, 1), x, -x, axis=1)\noutput y: f32[4] = concat(m, n)") ==
        std::vector<double>{6, 15, -6, -120});
  CHECK(scanned("def scan(a): return a\noutput y: f32[3] = scan(x[0])") ==
        std::vector<double>{1, 2, 3});
}

TEST_CASE("a wrong scan is refused with its cause") {
  const auto error = [](const std::string& call) {
    return testing::error_of<InputError>(
        [&] { scanned("def f(h, a): return h\noutput y: f32[] = " + call); });
  };
  CHECK_CONTAINS(error("scan(exp, 0, x)"), "the name of a helper");
  CHECK_CONTAINS(error("scan(f, 0, x, x)"), "passes 3 values");
  CHECK_CONTAINS(error("scan(f, 0, x, x[0])"), "the lengths 2 and 3");
  CHECK_CONTAINS(error("scan(f, 0, x, axis=2)"), "no axis 2");
  CHECK_CONTAINS(error("scan(f, 0, x[:0])"), "at least one step");
  CHECK_CONTAINS(error("scan(f, 0, arange(10 ** 9))"), "past the limit");
}

TEST_CASE("each step of a long recurrence is evaluated once") {
  const std::string appending = R"(input a: f32[4096, 16]
h = a[:1]
all = h
for t in range(1, 4096):
    h = sigmoid(a[t:t + 1]) * h + 1
    all = concat(all, h, axis=0)
output y: f32[4096, 16] = all
)";
  for (const std::string& text : {appending, delta_rule(512)}) {
    const ir::Program program = reference::Reference::parse(text, "a.ref").bind({});
    CHECK(std::ranges::count(program.nodes, ir::Op::concat, &ir::Node::op) == 1);
    const oracle::Steps steps = oracle::lower(program, {});
    const oracle::Staging staging = oracle::staging_of(steps);
    std::size_t runs = staging.final.at(0).steps.size();
    for (const oracle::Stage& stage : staging.kept) {
      runs += stage.steps.size();
    }
    CHECK(runs <= steps.steps.size());
  }
}

TEST_CASE("the delta rule is judged past the length at which its regions say nothing") {
  const std::string text = delta_rule(160);
  const Tensors inputs = random_inputs(text);
  const Tensors right = outputs_of(text, inputs);
  CHECK(judged(request_for(text, inputs, right)).verdict == Verdict::accepted);
  const Tensors late_fault{{"y", with_element(right.at("y"), right.at("y").size() - 1, 100)}};
  CHECK(judged(request_for(text, inputs, late_fault)).verdict == Verdict::rejected);
  const Tensors narrow_state = outputs_of(delta_rule(160, "cast(s, bf16)"), inputs);
  CHECK_CONTAINS(judged(request_for(text, inputs, narrow_state)).text, "REJECT");
}

}  // namespace
}  // namespace numoracle::check
