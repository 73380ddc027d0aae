// Stages and tiles, on tensors too large for one tile.
#include <fmt/core.h>

#include "example.hpp"
#include "oracle/stages.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"
#include "testing.hpp"

namespace numoracle::oracle::test {
namespace {

const std::string tensors =
    "input x: bf16[6, 50, 128]\ninput w: bf16[128]\ninput m: bf16[128, 37]\n";

Staging staging_for(const std::string& body) {
  const Example example(tensors + body);
  return staging_of(lower(example.program, example.options));
}

TEST_CASE("every way of moving data gives narrow regions around the plain value") {
  const std::pair<const char*, const char*> outputs[] = {
      {"6, 50, 128", "x * shared(rsqrt(mean(x * x, depth=16))) * (1 + w)"},
      {"6, 50, 128", "x / amax(abs(x), axis=None)"},
      {"6, 50, 128", "concat(x[..., 64:], -x[..., :64]) * x[:1, :, ::-1]"},
      {"6, 100, 128", "concat(x, exp(x), axis=1)"},
      {"6, 50, 64, 2", "stack(x[..., 1::2], x[..., ::2] * 3)"},
      {"6, 50, 4, 32", "reshape(x, 6, 50, 4, 32) / amax(reshape(abs(x), 6, 50, 4, 32))"},
      {"6, 128, 50", "transpose(x * w) * 3"},
      {"1, 50, 128", "sum(x * x, axis=0)"},
      {"6, 1, 128", "amin(x * w, axis=1)"},
      {"6, 50, 128", "softmax(x, axis=1)"},
      {"6, 50, 128", "cumsum(abs(x), axis=1) + abs(cummax(x))"},
      {"1", "sum(reshape(logsumexp(x), 300))"},
      {"6, 50, 128", "x * softmax(mean(x), axis=1)"},
      {"6, 50, 128", "gather(x * w, cast(abs(x) * 16, i32), axis=1)"},
      {"6, 50, 8, 37", "take(m * 3, cast(abs(x[..., :8]) * 40, i32))"},
      {"6, 50, 128", "where(arange(128) <= arange(50)[:, None], x, -inf) * 3"},
      {"6, 50, 37", "matmul(abs(x), abs(m), init=abs(w[:37]), order=contiguous)"},
      {"6, 50, 50", "matmul(abs(x), transpose(exp(x)))"},
      {"6, 128, 128", "matmul(abs(reshape(m, 1, 128, 37)), abs(x[:, :37]))"},
      {"300, 300", "matmul(reshape(abs(x), 300, 128), reshape(abs(x), 128, 300))"},
      {"128, 128", "matmul(reshape(abs(x), 128, 300), reshape(abs(x), 300, 128))"},
  };
  for (const auto& [shape, formula] : outputs) {
    INFO(formula);
    const Example example(fmt::format("{}output y: bf16[{}] = {}", tensors, shape, formula));
    const Prepared prepared = prepare(example.program, example.inputs, example.options);
    CHECK(prepared.judge(example.outputs()) == Verdict::accepted);
    CHECK(prepared.power.single_valued >= 0.95 * prepared.power.elements);
  }
}

TEST_CASE("a norm runs in one stage of many tiles, and keeps nothing large") {
  const Staging plan = staging_for(
      "r = rsqrt(mean(x * x) + 1e-6)\noutput saved: f32[6, 50] = r\n"
      "output y: bf16[6, 50, 128] = x * r * w");
  REQUIRE(plan.final.size() == 1);
  CHECK(plan.final[0].tiles() > 8);
  for (const Stage& stage : plan.kept) {
    CHECK(stage.steps.size() <= 2);
  }
}

TEST_CASE("a sum over rows does not put all rows in one tile") {
  const Staging plan = staging_for("output y: f32[1] = sum(reshape(logsumexp(x), 300))");
  REQUIRE(plan.kept.size() == 1);
  CHECK(plan.kept[0].tiles() > 8);
}

TEST_CASE("the maximum of a whole tensor is found tile by tile") {
  const Example example("input x: bf16[300, 701]\noutput y: bf16[1] = amax(x, axis=None)");
  CHECK(staging_of(lower(example.program, example.options)).kept.at(0).tiles() > 8);
  CHECK(example.verdict(example.outputs()) == Verdict::accepted);
  CHECK(example.power().single_valued == 1);
}

TEST_CASE("a report does not depend on the number of threads") {
  const Example example(tensors + "output y: bf16[6, 50, 128] = softmax(x * w)");
  const Tensors outputs =
      example.outputs_of(tensors + "output y: bf16[6, 50, 128] = softmax(cast(x * w, bf16))");
  const int before = thread_count();
  set_thread_count(1);
  const Explanation alone = example.report(outputs);
  set_thread_count(5);
  const Explanation together = example.report(outputs);
  set_thread_count(before);
  CHECK(alone.verdict == Verdict::rejected);
  CHECK(alone.details.dump() == together.details.dump());
}

TEST_CASE("one wrong element is found in the last tile") {
  const Example example(tensors + "output y: bf16[6, 50, 128] = x * w");
  Numbers y = example.outputs().at("y").values();
  y.back() *= 1.01;
  CHECK(example.verdict_on(y) == Verdict::rejected);
}

TEST_CASE("empty tensors are accepted, and an empty sum is zero") {
  const Example none("input x: f32[0, 4]\noutput y: f32[0, 4] = softmax(x) * mean(x)");
  CHECK(none.verdict_on({}) == Verdict::accepted);
  const Example empty_rows(
      "input x: f32[2, 0]\noutput y: f32[2, 2] = sum(x) + matmul(x, transpose(x))");
  CHECK(empty_rows.verdict_on({0, 0, 0, 0}) == Verdict::accepted);
  CHECK(empty_rows.verdict_on({0, 0, 0, 1e-30}) == Verdict::rejected);
}

TEST_CASE("a tensor that is missing or not as declared is an error") {
  const Example example("input x: f32[4]\noutput y: f32[4] = x");
  CHECK_CONTAINS(testing::error_of<InputError>([&] { example.report({}); }),
                 "no tensor was given for 'y'");
  const Tensors short_one{{"y", Tensor::from_values(Format::f32, {3}, Numbers(3))}};
  CHECK_CONTAINS(testing::error_of<InputError>([&] { example.report(short_one); }),
                 "'y' is f32[3], but the reference declares f32[4]");
}

}  // namespace
}  // namespace numoracle::oracle::test
