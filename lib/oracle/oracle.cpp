#include "oracle/oracle.hpp"

#include <algorithm>
#include <mutex>

#include "oracle/evaluation.hpp"
#include "oracle/joint.hpp"
#include "oracle/survey.hpp"

namespace numoracle::oracle {
namespace {

Power power_of(const ir::Program& program, const std::vector<Widths>& outputs) {
  Widths all;
  std::vector<Weakness> weaknesses;
  for (int output = 0; output < std::ssize(outputs); ++output) {
    all.merge(outputs[output]);
    if (auto weakness = outputs[output].weakness(program.outputs[output].name,
                                                 store_of(program, output).format)) {
      weaknesses.push_back(std::move(*weakness));
    }
  }
  Power power = all.power();
  power.weaknesses = std::move(weaknesses);
  return power;
}

// This holds everything about one input that does not depend on the outputs.
class PreparedInput {
 public:
  PreparedInput(const ir::Program& program, const Tensors& inputs, const Options& options)
      : steps_(lower(program, options)) {
    const Data data{ordered_inputs(program, inputs)};
    std::mutex mutex;
    std::vector<Widths> widths(program.outputs.size());
    Evaluation(steps_, data).for_each_tile([&](const Tile& tile, int /*thread*/) {
      JointCheck joint(steps_, tile);
      std::vector<Widths> own_widths(widths.size());
      for (const Regions& regions : tile) {
        own_widths[regions.output].add(regions.allowed, store_of(program, regions.output).format);
      }
      const std::scoped_lock lock(mutex);
      for (std::size_t output = 0; output < widths.size(); ++output) {
        widths[output].merge(own_widths[output]);
      }
      for (const Regions& regions : tile) {
        regions_.push_back({regions.output, {}, regions.allowed});
      }
      if (!joint.empty()) {
        joint_checks_.push_back(std::move(joint));
      }
      return true;
    });
    power_ = power_of(program, widths);
    if (steps_.reads_outputs) {
      inputs_ = data.inputs;
    }
  }

  const Power& power() const { return power_; }

  Verdict judge(const Tensors& outputs) const {
    const Data data{inputs_, ordered_outputs(steps_.program, outputs)};
    const auto is_admitted = [&](const Regions& regions) {
      return admits_all(regions.allowed, data.outputs[regions.output]);
    };
    const auto has_conflict = [&](const JointCheck& joint) {
      return joint.find_conflict(data.outputs).has_value();
    };
    if (!std::ranges::all_of(regions_, is_admitted)) {
      return Verdict::rejected;
    }
    // So far these regions hold whatever any admissible scale or choice would give.
    if (steps_.reads_outputs) {
      return survey(steps_, data, Evaluation(steps_, data), Until::first_miss).verdict();
    }
    if (std::ranges::any_of(joint_checks_, has_conflict)) {
      return Verdict::rejected;
    }
    return power_.uncertified > 0 ? Verdict::inconclusive : Verdict::accepted;
  }

 private:
  Steps steps_;
  std::vector<Tensor> inputs_;  // They are kept only if the outputs bring a second evaluation.
  std::vector<Regions> regions_;
  std::vector<JointCheck> joint_checks_;
  Power power_;
};

}  // namespace

Prepared prepare(const ir::Program& program, const Tensors& inputs, const Options& options) {
  const auto prepared = std::make_shared<const PreparedInput>(program, inputs, options);
  return {[prepared](const Tensors& outputs) { return prepared->judge(outputs); },
          prepared->power()};
}

}  // namespace numoracle::oracle
