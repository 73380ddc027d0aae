#include "example.hpp"

#include <random>

#include "evaluate/evaluate.hpp"
#include "oracle/evaluation.hpp"
#include "reference/reference.hpp"
#include "testing.hpp"

namespace numoracle::oracle::test {
namespace {

ir::Program program_of(const std::string& text) {
  return reference::Reference::parse(text, "plan.ref").bind({});
}

std::vector<Interval> collect(const Example& example, Bounds Regions::* which) {
  const Steps steps = lower(example.program, example.options);
  const Data data{ordered_inputs(example.program, example.inputs)};
  const int last = static_cast<int>(steps.stores.size()) - 1;
  std::vector<Interval> all(steps.steps[steps.stores.back()].size);
  Evaluation(steps, data).for_each_tile([&](const Tile& tile, int /*thread*/) {
    for (const Regions& regions : tile) {
      for (std::size_t i = 0; regions.output == last && i < regions.allowed.size(); ++i) {
        all[regions.allowed.first + i] = (regions.*which)[i];
      }
    }
    return true;
  });
  return all;
}

}  // namespace

Numbers noise(std::size_t count, unsigned seed, double scale, double mean) {
  std::mt19937 random(seed);
  const auto uniform = [&random] { return static_cast<double>(random()) * 0x1p-31 - 1; };
  Numbers values(count);
  for (double& value : values) {
    value = uniform();
    value += uniform();
    value = mean + scale * (value + uniform());
  }
  return values;
}

Numbers generated(std::size_t count, const std::function<double(double)>& of_position) {
  Numbers values(count);
  for (std::size_t i = 0; i < count; ++i) {
    values[i] = of_position(static_cast<double>(i));
  }
  return values;
}

Example::Example(const std::string& text, const Named& values) : program(program_of(text)) {
  unsigned seed = 0;
  for (const ir::Port& port : program.inputs) {
    if (!port.value) {
      const Numbers numbers = values.contains(port.name) ? values.at(port.name)
                                                         : noise(element_count(port.shape), ++seed);
      inputs[port.name] = Tensor::from_values(port.format, port.shape, numbers);
    }
  }
}

Tensors Example::outputs(const Named& replaced) const {
  Tensors all = evaluate::run(program, inputs, evaluate::Roundings::planned);
  for (const auto& [name, values] : replaced) {
    all[name] = Tensor::from_values(all.at(name).format(), all.at(name).shape(), values);
  }
  return all;
}

Tensors Example::outputs_of(const std::string& text) const {
  return evaluate::run(program_of(text), inputs, evaluate::Roundings::planned);
}

Verdict Example::verdict(const Tensors& outputs) const {
  const Verdict judged = prepare(program, inputs, options).judge(outputs);
  REQUIRE(report(outputs).verdict == judged);
  return judged;
}

Explanation Example::report(const Tensors& outputs) const {
  return explain(program, inputs, outputs, options);
}

Power Example::power() const {
  return prepare(program, inputs, options).power;
}

std::vector<Interval> Example::regions() const {
  return collect(*this, &Regions::allowed);
}

std::vector<Interval> Example::unrounded() const {
  return collect(*this, &Regions::unrounded);
}

}  // namespace numoracle::oracle::test
