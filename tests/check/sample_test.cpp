// A sample of a problem holds the same values as the whole, and is reported in the whole's terms.

#include "check/sample.hpp"

#include "evaluate/evaluate.hpp"
#include "kernels.hpp"
#include "testing.hpp"

namespace numoracle::check {
namespace {

const std::string operands =
    "input x: bf16[6, 10, 24]\ninput w: bf16[24, 24]\ninput i: i32[6, 10, 1]\n";

TEST_CASE("a sample computes what the whole does, through every kind of operation") {
  for (const char* body : {
           "y = x * rsqrt(mean(x * x)) * w[0]",
           "y = (x - mean(x, axis=1)) * rsqrt(var(x, axis=1))",
           "y = softmax(x @ transpose(w), axis=1) + cumsum(x, axis=0)",
           "y = reshape(reshape(x, 60, 24) @ w, 6, 10, 24)",
           "y = reshape(permute(reshape(x, 4, 15, 24), 2, 0, 1), 6, 10, 24)",
           "y = concat(-x[..., 12:], x[:, ::-1, :12]) * arange(24)",
           "y = gather(x, i * 0 + 3) + w[i[..., 0] * 0 + 2] + repeat(x[:, :5], 2, axis=1)",
           "y = x / amax(abs(x), axis=None)",
           "y = conv(x, reshape(w[:10, :15], 10, 5, 3), padding=1, groups=2)",
           R"(output h: bf16[60, 24] = reshape(x * 1.1, 60, 24)
y = reshape(stored(h) @ w, 6, 10, 24))",
           "v, j = topk(x, 2)\noutput k: i32[6, 10, 2] = j\ny = x * sum(v)",
       }) {
    INFO(body);
    const std::string text = operands + body + "\noutput z: bf16[6, 10, 24] = y\n";
    const Tensors inputs = random_inputs(text);
    for (const char* elements : {"20", "300"}) {
      Request request = request_for(text, inputs, outputs_of(text, inputs));
      request.sample = elements;
      const Problem whole = resolve(request, Outputs::required);
      const Problem part = sampled(whole, whole.sample.value());
      CHECK(part.outputs.at("z").size() <= std::stoi(elements));
      for (const auto& [name, values] :
           evaluate::run(part.program, part.inputs, evaluate::Roundings::planned)) {
        CHECK(values.values() == part.outputs.at(name).values());
      }
      CHECK(judge(whole).verdict == Verdict::accepted);
    }
  }
}

TEST_CASE("a sample says how much it judged, and finds a fault at the edge under its own index") {
  const std::string text = "input x: bf16[50, 40, 64]\noutput y: bf16[50, 40, 64] = softmax(x)\n";
  const Tensors inputs = random_inputs(text);
  const Tensor right = outputs_of(text, inputs).at("y");
  Request request = request_for(text, inputs, {{"y", with_element(right, right.size() - 2, 1)}});
  request.sample = "2000";
  const Judgement result = judged(request);
  CHECK_CONTAINS(result.text, "y: bf16[50, 40, 64]   1 of 1,280 outside");
  CHECK_CONTAINS(result.text, "worst    y[49, 39, 62] = 1,");
  CHECK_CONTAINS(result.text, "in row [49, 39] and column 62");
  CHECK_CONTAINS(result.text, "1,280 of 128,000 elements were judged, in 20 of 2,000 rows");
}

TEST_CASE("a huge product is cut along both of its axes") {
  const ir::Program program = reference::Reference::parse(
                                  "input a: bf16[16384, 16384]\noutput y: bf16[16384, 16384] = "
                                  "relu(a @ transpose(a))\n",
                                  "a.ref")
                                  .bind({});
  const OutputSample sample = choose_sample(program, {1 << 24}).value();
  CHECK(parts_needed(program, {sample[0]}).work <= 1 << 24);
  for (const noise::Indices& indices : sample[0]) {
    CHECK(indices.size() >= 2);
    CHECK(indices.front() == 0);
    CHECK(indices.back() == 16383);
  }
}

}  // namespace
}  // namespace numoracle::check
