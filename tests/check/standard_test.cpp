// The std: references take tensors as people have them, and speak of them in those terms.

#include <fmt/core.h>

#include "kernels.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "testing.hpp"

namespace numoracle::check {
namespace {

// The kernel's text has the shapes and formats that its caller has.
Request call_of(const std::string& name, const std::string& kernel,
                std::map<std::string, std::string> settings = {}) {
  const Tensors inputs = random_inputs(kernel);
  Request request = request_for("std:" + name, inputs, outputs_of(kernel, inputs));
  request.settings = std::move(settings);
  return request;
}

const std::string batch = "input x: bf16[2, 5, 8]\n";
const std::string normalised = "x * rsqrt(mean(x * x) + 1e-6)";
const std::string labelled = batch + R"(input t: f32[2, 5]
target = where(t > 0, 3, -100)
counts = target >= 0
losses = where(counts, -log_softmax(x)[..., 3], 0)
)";

Request loss_call(const std::string& loss, std::map<std::string, std::string> settings = {}) {
  const Tensors inputs = random_inputs(labelled + "output y: f32[] = 0");
  Tensors tensors = outputs_of(labelled + "output label: i64[2, 5] = target\n" + loss, inputs);
  Request request =
      request_for("std:cross_entropy", {{"x", inputs.at("x")}, {"target", tensors.at("label")}},
                  {{"loss", tensors.at("loss")}});
  request.settings = std::move(settings);
  return request;
}

std::vector<Request> everyday_calls() {
  return {
      call_of("silu", "input x: f16[40]\noutput y: f16[40] = silu(x)"),
      call_of("rms_norm", batch + "input w: f32[8]\noutput y: bf16[2, 5, 8] = w * " + normalised),
      call_of("softmax", batch + "output y: f32[2, 5, 8] = softmax(x)"),
      call_of("softmax", batch + "output y: bf16[2, 5, 8] = softmax(x, axis=0)", {{"dim", "0"}}),
      call_of("log_softmax", batch + "output y: bf16[2, 5, 8] = log_softmax(x, axis=1)",
              {{"dim", "-2"}}),
      call_of("layer_norm",
              batch + "output y: bf16[2, 5, 8] = (x - mean(x)) * rsqrt(var(x) + 1e-5)"),
      call_of("linear",
              "input x: f16[8]\ninput weight: f16[3, 8]\noutput y: f16[3] = sum(x * weight)"),
      call_of("fused_add_rms_norm", batch + "input residual: bf16[2, 5, 8]\ninput w: bf16[8]\n"
                                            "output new_residual: bf16[2, 5, 8] = x + residual"),
      call_of("rope", R"(input x: f32[2, 4, 3, 8]
input cos: f32[4, 4]
input sin: f32[1, 4, 4]
c, s, a, b = cos[:, None], sin[:, :, None], x[..., :4], x[..., 4:]
output y: f32[2, 4, 3, 8] = concat(a * c - b * s, b * c + a * s))"),
      loss_call("output loss: f32[2, 5] = losses"),
      loss_call("output loss: f32[10] = reshape(losses, 10)"),
      loss_call("output loss: f32[] = sum(losses, axis=None) / sum(counts, axis=None)"),
      loss_call("output loss: f32[] = sum(losses, axis=None)", {{"reduction", "sum"}}),
      call_of("kl_divergence", batch + R"(input target: bf16[2, 5, 8]
output loss: f32[] = sum(where(target > 0, target * (log(abs(target)) - x), 0), axis=None) / 2)",
              {{"reduction", "batchmean"}}),
  };
}

TEST_CASE("everyday calls pass, fail if an element is wrong, and are saved whole") {
  const TemporaryFolder folder;
  for (Request& request : everyday_calls()) {
    INFO(request.reference.file());
    const Judgement right = judged(request);
    CHECK_CONTAINS(right.text, "ACCEPT");
    write_file(folder / "saved", replay_file(request));
    CHECK(judged(read_request(folder / "saved", {}, {})).details.at("outputs").dump() ==
          right.details.at("outputs").dump());

    Problem problem = resolve(request, Outputs::required);
    Tensor& output = problem.outputs.begin()->second;
    output = with_element(output, output.size() - 1, output.at(output.size() - 1) * 1.1 + 0.01);
    CHECK(judge(problem).verdict == Verdict::rejected);
  }
}

TEST_CASE("errors blame the right tensor, and indices are in the caller's shape") {
  const auto error = [](const std::string& w, const std::string& y) {
    const std::string kernel =
        batch + fmt::format("input w: bf16[{}]\noutput y: bf16[{}] = 0", w, y);
    return testing::error_of<InputError>([&] { judged(call_of("rms_norm", kernel)); });
  };
  CHECK_CONTAINS(error("8", "10, 8"), "'y' has the shape [10, 8], but should have that of 'x'");
  CHECK_CONTAINS(error("8", "5, 2, 8"), "'y' has the shape [5, 2, 8]");
  CHECK_CONTAINS(error("8", "2, 5, 7"), "'y' has the shape [2, 5, 7]");
  CHECK_CONTAINS(error("5, 8", "2, 5, 8"), "'w' has the shape [5, 8]");
  CHECK_CONTAINS(error("2, 4", "2, 5, 8"), "'w' has the shape [2, 4]");

  const Request request = call_of("silu", batch + "output y: bf16[2, 5, 8] = silu(x)");
  Problem problem = resolve(request, Outputs::required);
  problem.outputs["y"] = with_element(problem.outputs["y"], 8 * 8 + 7, 100);
  CHECK_CONTAINS(judge(problem).text, "worst    y[1, 3, 7] = 100");
}

TEST_CASE("a kernel that is only more exact is told which options admit it") {
  const std::string wide = "input x: bf16[4, 64]\n";
  const std::string y = "output y: bf16[4, 64] = ";
  CHECK_CONTAINS(
      judged(call_of("swiglu", wide + "input up: bf16[4, 64]\n" + y + "silu(x) * up")).text,
      "admits every element with rounded=False\n");
  CHECK_CONTAINS(judged(call_of("fused_add_rms_norm",
                                wide + "input residual: bf16[4, 64]\ninput w: bf16[64]\n" +
                                    "x += residual\n" + y + "w * " + normalised))
                     .text,
                 "with rounded=False and rounded_sum=False\n");
  const Tensors inputs = random_inputs(wide + y + "x");
  const Tensors fused = outputs_of(wide + y + "exp(x) * x", inputs);
  CHECK_CONTAINS(judged(request_for(wide + y + "cast(exp(x), bf16) * x", inputs, fused)).text,
                 "with accuracy=True or --accuracy\n");
}

TEST_CASE("a 16-bit accumulator is named although its regions are wide, but not for garbage") {
  const std::string head = "input x: f16[300, 32]\n";
  const std::string sum = head + "output s: f16[32] = sum(x, axis=0)";
  const Tensors inputs = random_inputs(sum);
  const auto report = [&](const std::string& kernel) {
    return judged(request_for(sum, inputs, outputs_of(head + kernel, inputs))).text;
  };
  CHECK_CONTAINS(
      report("t = 0\nfor i in range(300): t = cast(t + x[i], f16)\noutput s: f16[32] = t"),
      "with the sum at line 2 accumulated in f16");
  CHECK_CONTAINS(report("output s: f16[32] = sum(x[:150], axis=0)"), "no nearby plan");
}

}  // namespace
}  // namespace numoracle::check
