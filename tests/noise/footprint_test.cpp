// A sample of an output has the values that the whole evaluation gives there.

#include "evaluate/evaluate.hpp"
#include "inputs/inputs.hpp"
#include "noise/sampling.hpp"
#include "reference/reference.hpp"
#include "testing.hpp"

namespace numoracle::noise {
namespace {

Ensemble ensemble_of(const ir::Program& program, const Tensors& inputs = {}) {
  return {program, program.outputs[0].node, inputs, *oracle::default_profile()};
}

Box sample_of(const std::string& name, std::int64_t rows, std::int64_t columns) {
  const Ensemble ensemble = ensemble_of(reference::Reference::load(name).bind(
      {.types = {{"T", Format::bf16}}, .dimensions = {{"M", rows}, {"N", columns}}}));
  return within_budget(ensemble, largest_sample(ensemble), {3e7, 6e8, 1e10}).value().sample;
}

TEST_CASE("a sample agrees with the whole evaluation, through every kind of movement") {
  const std::string value =
      GENERATE(as<std::string>{}, "x - mean(x)", "x * sum(x, axis=0)", "x @ (transpose(x) @ x)",
               "x[::-1, ::-1] + cumsum(x)", "reshape(transpose(reshape(x, 40, 36)), 48, 30)",
               "repeat(x[:12] * 3, 4, axis=0)", "concat(x[:, 7:] * 3, x[:, :0], softmax(x[:, :7]))",
               "reshape(softmax(reshape(x, 48, 5, 6)), 48, 30)", "x[47 - arange(48)] * arange(30)",
               "amax(window(x * 3, (3, 3), padding=1), keepdims=False)",
               "conv(x[None, None] * 3, x[None, None, :3, :5], padding=(1, 2))[0, 0]",
               "scatter_add(x * 3, (arange(60) % 7)[:, None], x[0], axis=0)",
               "x + gather(x * 3, (arange(48) % 30)[:, None])",
               "reshape(matmul(reshape(x, 4, 12, 30), x[:30], init=x[0]), 48, 30)");
  INFO(value);
  const auto reference = reference::Reference::parse(
      "input x: f32[48, 30]\noutput y: f32[48, 30] = " + value + "\n", "sample.ref");
  const ir::Program program = reference.bind({});
  const Tensors inputs = inputs::make(program, {}, inputs::default_groups()[0], {{}, reference}, 1);
  const Tensor whole = evaluate::run(program, inputs, evaluate::Roundings::exact).at("y");

  const Ensemble ensemble = ensemble_of(program, inputs);
  const Footprint footprint = ensemble.footprint({{0, 11, 12, 30, 47}, {0, 6, 7, 23, 29}});
  const Array sampled = ensemble.before_store(footprint).exact;
  const Array expected = picks_of(footprint.sample, whole.shape()).from(whole);
  REQUIRE(sampled.shape() == expected.shape());
  CHECK(std::equal(sampled.data(), sampled.data() + sampled.size(), expected.data()));
}

TEST_CASE("a sample of a large norm is a few whole rows, with the first and the last") {
  const Box sample = sample_of("std:rms_norm", 4096, 4096);
  CHECK(sample[0].size() <= 64);
  CHECK(sample[0].front() == 0);
  CHECK(sample[0].back() == 4095);
  CHECK(sample[1].size() == 4096);
}

TEST_CASE("one element of a convolution needs only its own window") {
  const ir::Program program = reference::Reference::parse(
                                  "input x: f32[8, 4, 32, 32]\ninput w: f32[4, 4, 3, 3]\n"
                                  "output y: f32[8, 4, 32, 32] = conv(x, w, padding=1)\n",
                                  "conv.ref")
                                  .bind({});
  const Footprint footprint = ensemble_of(program).footprint({{7}, {0}, {5}, all_indices(32)});
  CHECK(extents_of(footprint.boxes[program.inputs[0].node].value()) == Shape{1, 4, 3, 32});
}

TEST_CASE("a sample has several rows even where one row is over the budget") {
  CHECK(sample_of("std:softmax", 64, 151936)[0].size() == 8);
}

}  // namespace
}  // namespace numoracle::noise
