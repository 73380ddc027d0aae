#include "oracle/fits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ir/rewrite.hpp"

namespace numoracle::oracle {
namespace {

using ir::Node;
using ir::NodeId;
using ir::Op;
using ir::Program;

// Trying a change costs at least a row, and all that the row needs whole.
constexpr std::size_t most_of_one_kind = 48;

struct Change {
  std::string description;  // In a report, this follows the words "the same plan".
  std::function<void(Program&)> apply;
};

using Changes = std::vector<Change>;

std::string subject_of(const Node& node) {
  const std::string result = fmt::format("the result of {}", name_of(node));
  return fmt::format("{} at line {}", node.name.empty() ? result : node.name, node.where.line);
}

// Returns the 16-bit formats of the tensors, which a kernel is the most likely to round to. If no
// tensor has one, it returns both.
std::set<Format> likely_formats(const Program& program) {
  std::set<Format> formats;
  for (const auto* ports : {&program.inputs, &program.outputs}) {
    for (const ir::Port& port : *ports) {
      if (port.format == Format::bf16 || port.format == Format::f16) {
        formats.insert(port.format);
      }
    }
  }
  return formats.empty() ? std::set{Format::f16, Format::bf16} : formats;
}

Changes redirected_casts(const Program& program) {
  const std::pair<Rounding, const char*> modes[] = {
      {Rounding::nearest, "a {} to nearest even"},
      {Rounding::zero, "a truncating {}"},
      {Rounding::away, "a {} that rounds ties away from zero"},
      {Rounding::nearest_zero, "a {} that rounds ties toward zero"},
      {Rounding::down, "a {} that rounds down"},
      {Rounding::up, "a {} that rounds up"}};
  Changes changes;
  for (auto id = static_cast<NodeId>(program.nodes.size()) - 1; id >= 0; --id) {
    const Node& node = program.nodes[id];
    if (node.op != Op::cast) {
      continue;
    }
    const std::string what = program.is_store(id) ? "store" : "cast";
    const std::string place = fmt::format(" at line {}", node.where.line);
    for (const auto& [mode, phrase] : modes) {
      if (mode != node.conversion().rounding) {
        changes.push_back(
            {"with " + fmt::format(fmt::runtime(phrase), what) + place,
             [id, to = mode](Program& p) { p.nodes[id].conversion().rounding = to; }});
      }
    }
    const bool saturates = node.conversion().saturate;
    changes.push_back(
        {fmt::format("with a {} that {}{}", what, saturates ? "does not saturate" : "saturates",
                     place),
         [id, saturates](Program& p) { p.nodes[id].conversion().saturate = !saturates; }});
  }
  return changes;
}

// Makes a mark do nothing, while every node keeps its id.
void pass_through(Node& node) {
  node.op = Op::reshape;
  node.attributes = {};
}

Changes dropped_casts(const Program& program) {
  Changes changes;
  for (NodeId id = 0; id < static_cast<NodeId>(program.nodes.size()); ++id) {
    const Node& node = program.nodes[id];
    if (node.op == Op::cast && !node.as<ir::Cast>().structural && !program.is_store(id)) {
      changes.push_back({fmt::format("without the cast to {} at line {}",
                                     name_of(node.conversion().format), node.where.line),
                         [id](Program& p) { pass_through(p.nodes[id]); }});
    }
  }
  if (changes.size() > 1) {
    changes.push_back({"without any of its casts", [each = changes](Program& p) {
                         for (const Change& change : each) {
                           change.apply(p);
                         }
                       }});
  }
  return changes;
}

Changes added_casts(const Program& program) {
  Changes changes;
  for (const Format format : likely_formats(program)) {
    for (auto id = static_cast<NodeId>(program.nodes.size()) - 1; id >= 0; --id) {
      const Node& node = program.nodes[id];
      if (node.rounds() || (node.op == Op::input && node.precision == Format::f32)) {
        changes.push_back({fmt::format("with {} rounded to {}", subject_of(node), name_of(format)),
                           [id, format](Program& p) { p = ir::with_cast_after(p, id, format); }});
      }
    }
  }
  return changes;
}

// Adds the change of every node that qualifies, if any does.
void add_for_all(Changes& changes, const Program& program, std::string description,
                 const std::function<bool(const Node&)>& qualifies,
                 const std::function<void(Node&)>& change) {
  if (std::ranges::any_of(program.nodes, qualifies)) {
    changes.push_back({std::move(description), [=](Program& p) {
                         for (Node& node : p.nodes) {
                           if (qualifies(node)) {
                             change(node);
                           }
                         }
                       }});
  }
}

bool promises_order(const Node& node) {
  const auto* contraction = std::get_if<ir::Contraction>(&node.attributes);
  return (node.traits().accumulates && node.accumulation().depth) ||
         (contraction != nullptr && contraction->order != ir::Order::any);
}

void allow_any_order(Node& node) {
  node.accumulation().depth.reset();
  if (auto* contraction = std::get_if<ir::Contraction>(&node.attributes)) {
    contraction->order = ir::Order::any;
  }
}

Changes withdrawn_promises(const Program& program) {
  Changes changes;
  add_for_all(
      changes, program, "without `shared`", [](const Node& n) { return n.op == Op::shared; },
      pass_through);
  add_for_all(
      changes, program, "with `math fast`",
      [](const Node& n) { return n.rounds() && n.math == ir::Math::precise; },
      [](Node& n) { n.math = ir::Math::fast; });
  add_for_all(
      changes, program,
      "with `contracted=True` (every rescale of an online softmax folds log2(e) into an FMA)",
      [](const Node& n) { return n.traits().takes_logits && !n.as<ir::Fold>().contracted; },
      [](Node& n) { n.as<ir::Fold>().contracted = true; });
  if (std::ranges::count(program.nodes, Op::var, &Node::op) > 0) {
    add_for_all(
        changes, program,
        "with `lopsided=True` (a running mean merges large groups into small ones)",
        [](const Node& n) {
          return (n.op == Op::mean || n.op == Op::var) && !n.as<ir::Fold>().lopsided;
        },
        [](Node& n) { n.as<ir::Fold>().lopsided = true; });
  }
  add_for_all(changes, program, "with sums in any order", promises_order, allow_any_order);
  add_for_all(
      changes, program, "with `unit=tensor_core`",
      [](const Node& n) {
        return n.op == Op::matmul && n.as<ir::Contraction>().unit == ir::MatmulUnit::scalar;
      },
      [](Node& n) { n.as<ir::Contraction>().unit = ir::MatmulUnit::tensor_core; });
  if (!dropped_casts(program).empty()) {
    changes.push_back({"with its casts optional (--accuracy)",
                       [](Program& p) { p = ir::accuracy_only(std::move(p)); }});
  }
  return changes;
}

Changes narrower_formats(const Program& program) {
  Changes changes;
  for (const Format format : likely_formats(program)) {
    for (NodeId id = 0; id < static_cast<NodeId>(program.nodes.size()); ++id) {
      const Node& node = program.nodes[id];
      if (node.traits().accumulates && node.accumulation().format == Format::f32) {
        changes.push_back(
            {fmt::format("with the {} at line {} accumulated in {}", name_of(node), node.where.line,
                         name_of(format)),
             [id, format](Program& p) { p.nodes[id].accumulation().format = format; }});
      }
    }
    add_for_all(
        changes, program, fmt::format("with elementwise arithmetic in {}", name_of(format)),
        [](const Node& n) {
          return n.rounds() && !n.traits().accumulates && n.precision == Format::f32;
        },
        [format](Node& n) { n.precision = format; });
  }
  return changes;
}

// Tells whether a changed reference's regions say much less than those that were missed.
bool is_vacuous(const Widths& widths, const Widths& before, Format format) {
  return widths.power().uncertified > before.power().uncertified ||
         (widths.are_wide(format) && !before.are_wide(format));
}

// Most changed references already fail near the worst element, which costs little to find out.
bool fits_near_worst(const Evaluation& evaluation, const Data& data, const Survey& rejection) {
  constexpr std::int64_t reach = 256;
  for (int output = 0; output < static_cast<int>(data.outputs.size()); ++output) {
    const Findings& findings = rejection.outputs[output];
    if (findings.outside == 0) {
      continue;
    }
    const Tensor& stored = data.outputs[output];
    const Bounds allowed =
        evaluation.regions_around(output, findings.worst.position, reach).allowed;
    Widths widths;
    widths.add(allowed, stored.format());
    if (!admits_all(allowed, stored) || is_vacuous(widths, findings.widths, stored.format())) {
      return false;
    }
  }
  return true;
}

std::optional<Power> power_if_fits(const Steps& steps, const Data& data, const Survey& rejection) {
  const Evaluation evaluation(steps, data);
  if (!fits_near_worst(evaluation, data, rejection)) {
    return std::nullopt;
  }
  const Survey found = survey(steps, data, evaluation, Until::first_miss);
  if (found.verdict() == Verdict::rejected) {
    return std::nullopt;
  }
  for (std::size_t output = 0; output < found.outputs.size(); ++output) {
    if (is_vacuous(found.outputs[output].widths, rejection.outputs[output].widths,
                   data.outputs[output].format())) {
      return std::nullopt;
    }
  }
  return found.power();
}

}  // namespace

std::optional<Fit> find_fit(const Steps& steps, const Data& data, const Survey& rejection) {
  if (steps.options.mode == Mode::statistical) {
    Options options = steps.options;
    options.mode = Mode::fixed_input;
    const Steps fixed = lower(steps.program, options);
    const Survey found = survey(fixed, data, Evaluation(fixed, data), Until::first_miss);
    if (found.verdict() != Verdict::rejected) {
      return Fit{"only statistical mode rejects this: the same plan in fixed-input mode",
                 found.power()};
    }
  }
  for (const auto kind :
       {redirected_casts, dropped_casts, added_casts, withdrawn_promises, narrower_formats}) {
    Changes changes = kind(steps.program);
    changes.resize(std::min(changes.size(), most_of_one_kind));
    for (const Change& change : changes) {
      Program program = steps.program;
      change.apply(program);
      if (const auto power = power_if_fits(lower(program, steps.options), data, rejection)) {
        return Fit{"the same plan " + change.description, *power};
      }
    }
  }
  return std::nullopt;
}

}  // namespace numoracle::oracle
