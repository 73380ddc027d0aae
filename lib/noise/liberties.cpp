#include "noise/liberties.hpp"

#include <algorithm>
#include <memory>

#include "oracle/steps.hpp"

namespace numoracle::noise {
namespace {

// Says how the value of a node is used.
struct Uses {
  int readers = 0;
  bool feeds_a_sum = false;
};

std::vector<Uses> uses_of(const ir::Program& program) {
  std::vector<Uses> uses(program.nodes.size());
  for (std::size_t id = program.nodes.size(); id-- > 0;) {
    const ir::OpTraits traits = program.nodes[id].traits();
    const bool only_moves = traits.category == ir::OpClass::movement;
    for (const ir::NodeId operand : program.nodes[id].operands) {
      uses[operand].readers += only_moves ? std::min(uses[id].readers, 2) : 1;
      uses[operand].feeds_a_sum =
          uses[operand].feeds_a_sum || uses[id].feeds_a_sum || traits.accumulates;
    }
  }
  return uses;
}

void find_rereads(const ir::Program& program, std::vector<Liberties>& liberties) {
  const std::vector<Uses> uses = uses_of(program);
  std::vector<double> units(program.nodes.size());
  for (std::size_t id = 0; id < program.nodes.size(); ++id) {
    const ir::Node& node = program.nodes[id];
    const ir::OpTraits traits = node.traits();
    double inherited = 0;
    double apart = 0;
    for (const ir::NodeId operand : node.operands) {
      inherited = std::max(inherited, units[operand]);
      apart = std::max(apart, liberties[operand].apart_unit);
    }
    if (is_optional_rounding(node) && info(node.conversion().format).is_float) {
      units[id] = std::max(inherited, unit_roundoff(node.conversion().format));
      liberties[id].apart_unit = uses[id].readers > 1 ? units[id] : 0;
    } else if (traits.category == ir::OpClass::movement) {
      units[id] = inherited;
      liberties[id].apart_unit = apart;
    } else if (traits.takes_logits ||
               (traits.category == ir::OpClass::contraction && uses[id].feeds_a_sum)) {
      // The errors of a product's elements can only cancel in a later sum.
      liberties[id].reread_unit = inherited;
    }
  }
}

}  // namespace

std::vector<Liberties> liberties_of(const ir::Program& program, const oracle::Profile& profile) {
  std::vector<Liberties> all(program.nodes.size());
  const oracle::Options options{.profile = std::make_shared<oracle::Profile>(profile),
                                .shared_errors = false};
  for (const oracle::Step& step : oracle::lower(program, options).steps) {
    Liberties& liberties = all[step.node];
    liberties.is_running = liberties.is_running || step.is_running;
    liberties.late_divisor = std::max(liberties.late_divisor, step.late_divisor);
    if (step.unit_format != Format::f64) {
      liberties.unit_format = step.unit_format;
    }
  }
  find_rereads(program, all);
  return all;
}

}  // namespace numoracle::noise
