// A sample of an output has the values that the whole evaluation gives there.

#include "noise/footprint.hpp"

#include "evaluate/evaluate.hpp"
#include "inputs/inputs.hpp"
#include "noise/ensemble.hpp"
#include "reference/reference.hpp"
#include "testing.hpp"

namespace numoracle::noise {
namespace {

TEST_CASE("a sample agrees with the whole evaluation, through every kind of movement") {
  const std::string value =
      GENERATE(as<std::string>{}, "x - mean(x)", "x * sum(x, axis=0)", "x @ (transpose(x) @ x)",
               "x[::-1, ::-1] + cumsum(x)", "reshape(transpose(reshape(x, 40, 36)), 48, 30)",
               "repeat(x[:12] * 3, 4, axis=0)", "concat(x[:, 7:] * 3, x[:, :0], softmax(x[:, :7]))",
               "reshape(softmax(reshape(x, 48, 5, 6)), 48, 30)", "x[47 - arange(48)] * arange(30)",
               "x + gather(x * 3, (arange(48) % 30)[:, None])",
               "reshape(matmul(reshape(x, 4, 12, 30), x[:30], init=x[0]), 48, 30)");
  INFO(value);
  const auto reference = reference::Reference::parse(
      "input x: f32[48, 30]\noutput y: f32[48, 30] = " + value + "\n", "sample.ref");
  const ir::Program program = reference.bind({});
  const Tensors inputs = inputs::make(program, {}, inputs::default_groups()[0], {{}, reference}, 1);
  const Tensor whole = evaluate::run(program, inputs, evaluate::Roundings::exact).at("y");

  const ir::NodeId store = program.outputs[0].node;
  const Footprint footprint =
      choose_footprint(program, store, whole_cost(program, store) / 8).value();
  const Ensemble ensemble(program, inputs, *oracle::default_profile(),
                          std::vector<Liberties>(program.nodes.size()));
  const Array sampled = ensemble.before_store(store, footprint).exact;
  const Array expected = picks_of(footprint.sample, whole.shape()).from(whole);
  REQUIRE(sampled.shape() == expected.shape());
  CHECK(sampled.size() < whole.size());
  CHECK(std::equal(sampled.data(), sampled.data() + sampled.size(), expected.data()));
}

TEST_CASE("a sample of a large norm is a few whole rows, with the first and the last") {
  const ir::Program program =
      reference::Reference::load("std:rms_norm")
          .bind({.types = {{"T", Format::bf16}}, .dimensions = {{"M", 4096}, {"N", 4096}}});
  const Box sample = choose_footprint(program, program.outputs[0].node, 3e7).value().sample;
  CHECK(sample[0].size() <= 64);
  CHECK(sample[0].front() == 0);
  CHECK(sample[0].back() == 4095);
  CHECK(sample[1].size() == 4096);
}

}  // namespace
}  // namespace numoracle::noise
