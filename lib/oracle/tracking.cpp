// Chooses the steps that carry a linear form. A form costs several times what an interval does, so
// an error is followed only from where it is made to where knowing it can help: where two of its
// uses meet, in a sum over elements that share it, or at a store, for the joint check.
#include <algorithm>
#include <numeric>

#include "oracle/steps.hpp"

namespace numoracle::oracle {
namespace {

using Errors = std::uint64_t;  // There is one bit for each error that may be followed.

// The count is zero for a step that no output needs.
std::vector<int> count_uses(const Steps& all) {
  std::vector<int> uses(all.steps.size());
  for (const StepId store : all.stores) {
    ++uses[store];
  }
  for (std::size_t id = all.steps.size(); id-- > 0;) {
    for (const StepId operand : all.steps[id].operands) {
      uses[operand] += uses[id] > 0 ? 1 : 0;
    }
  }
  return uses;
}

class Tracker {
 public:
  explicit Tracker(Steps& all)
      : all_(all), uses_(count_uses(all)), own_(uses_.size()), carried_(uses_.size()) {}

  void run() {
    name_errors([](const Step& step, int /*uses*/) { return step.rule->flow == Flow::shared; });
    shared_ = next_ - 1;
    name_errors([](const Step& step, int uses) { return uses > 1 && step.rule->is_computed_once; });
    follow_back(carry_forward());
  }

 private:
  // Past 64 errors the others go unnamed, which loses nothing but cancellation.
  template <typename Predicate>
  void name_errors(Predicate qualifies) {
    for (std::size_t id = 0; id < uses_.size(); ++id) {
      if (uses_[id] > 0 && qualifies(all_.steps[id], uses_[id])) {
        own_[id] = std::exchange(next_, next_ << 1);
      }
    }
  }

  // Returns the errors that each step has a use for.
  std::vector<Errors> carry_forward() {
    std::vector<Errors> useful(uses_.size());
    for (std::size_t id = 0; id < uses_.size(); ++id) {
      const Step& step = all_.steps[id];
      if (uses_[id] == 0 || step.rule->linearise == nullptr) {
        continue;
      }
      for (std::size_t i = 0; i < step.operands.size(); ++i) {
        const bool is_square =
            step.rule->is_product && i > 0 && step.operands[i] == step.operands[i - 1];
        useful[id] |= is_square ? 0 : carried_[id] & carried_[step.operands[i]];
        carried_[id] |= carried_[step.operands[i]];
      }
      if (step.rule->flow == Flow::summed || step.rule->flow == Flow::repeated) {
        carried_[id] &= shared_;
      }
      useful[id] |= step.rule->flow == Flow::summed ? carried_[id] : 0;
      carried_[id] |= own_[id];
    }
    for (const StepId store : all_.stores) {
      const StepId value = all_.steps[store].operands[0];
      useful[value] |= carried_[value] & shared_;
    }
    return useful;
  }

  void follow_back(std::vector<Errors> needed) {
    for (std::size_t id = uses_.size(); id-- > 0;) {
      Step& step = all_.steps[id];
      step.has_form = needed[id] != 0;
      step.names_error = (needed[id] & own_[id] & ~shared_) != 0;
      for (const StepId operand : step.operands) {
        needed[operand] |= needed[id] & carried_[operand];
      }
    }
  }

  Steps& all_;
  std::vector<int> uses_;
  std::vector<Errors> own_;
  std::vector<Errors> carried_;
  Errors next_ = 1;
  Errors shared_ = 0;
};

bool passes_noise(const Step& step) {
  return step.rule->linearise != nullptr && step.rule->flow == Flow::elementwise;
}

// Roundings as fine as the accumulator's are lost beside the sum's own, so only coarser ones are
// followed into a sum.
void follow_noise(Steps& all) {
  std::vector<double> coarsest(all.steps.size());
  for (std::size_t id = 0; id < all.steps.size(); ++id) {
    const Step& step = all.steps[id];
    if (passes_noise(step)) {
      coarsest[id] = info(step.held).is_float && !step.never_wider ? unit_roundoff(step.held) : 0;
      for (const StepId operand : step.operands) {
        coarsest[id] = std::max(coarsest[id], coarsest[operand]);
      }
    }
  }
  for (std::size_t id = all.steps.size(); id-- > 0;) {
    Step& step = all.steps[id];
    const bool concentrates = step.rule->flow == Flow::summed && info(step.held).is_float &&
                              coarsest[step.operands[0]] > unit_roundoff(step.held);
    const std::int64_t row = concentrates ? step.row : step.noise_row;
    step.has_form = step.has_form || row > 0;
    for (const StepId operand : step.operands) {
      if (row > 0 && coarsest[operand] > 0) {
        std::int64_t& own = all.steps[operand].noise_row;
        own = own == 0 ? row : std::lcm(own, row);
      }
    }
  }
}

}  // namespace

void choose_tracked_errors(Steps& steps) {
  if (steps.options.shared_errors) {
    Tracker(steps).run();
  }
  if (steps.options.mode == Mode::statistical) {
    follow_noise(steps);
  }
}

}  // namespace numoracle::oracle
