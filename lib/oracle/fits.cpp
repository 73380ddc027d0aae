#include "oracle/fits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "ir/rewrite.hpp"

namespace numoracle::oracle {
namespace {

using ir::Node;
using ir::NodeId;
using ir::Op;
using ir::Program;

// Trying a change costs at least a row, and all that the row needs whole.
constexpr std::size_t most_of_one_kind = 48;
// A long program gets fewer tries.
constexpr std::size_t most_steps_of_one_kind = 200'000;
constexpr std::size_t fewest_of_one_kind = 2;

// With more nodes than this at one place in the text, that place is taken to be in a loop.
constexpr std::size_t most_changed_alone = 8;

// This is a share of the largest value nearby.
constexpr double largest_small_miss = 1.0 / 4;

struct Change {
  std::string description;  // In a report, this follows the words "the same plan".
  std::function<void(Program&)> apply;
};

using Changes = std::vector<Change>;

std::string subject_of(const Program& program, const Node& node) {
  const std::string result = fmt::format("the result of {}", name_of(node));
  return fmt::format("{} at {}", node.name.empty() ? result : node.name,
                     place_of(program, node.where.line));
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

// A change applies to one node, or to all that the turns of a loop make at one place in the text.
using Nodes = std::set<NodeId>;

// The last in the program comes first.
std::vector<Nodes> nodes_where(const Program& program,
                               const std::function<bool(NodeId, const Node&)>& qualifies) {
  std::map<std::tuple<int, int, Op>, Nodes> by_place;
  for (NodeId id = 0; id < std::ssize(program.nodes); ++id) {
    if (const Node& node = program.nodes[id]; qualifies(id, node)) {
      by_place[{node.where.line, node.where.column, node.op}].insert(id);
    }
  }
  std::vector<Nodes> found;
  for (const auto& [place, nodes] : by_place) {
    if (nodes.size() > most_changed_alone) {
      found.push_back(nodes);
    } else {
      std::ranges::for_each(nodes, [&](NodeId id) { found.push_back({id}); });
    }
  }
  std::ranges::sort(found, std::greater(), [](const Nodes& nodes) { return *nodes.rbegin(); });
  return found;
}

Change change_of(std::string description, const Nodes& nodes,
                 const std::function<void(Node&)>& change) {
  return {std::move(description), [=](Program& p) {
            std::ranges::for_each(nodes, [&](NodeId id) { change(p.nodes[id]); });
          }};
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
  for (const Nodes& nodes :
       nodes_where(program, [](NodeId, const Node& n) { return n.op == Op::cast; })) {
    const Node& node = program.nodes[*nodes.rbegin()];
    const std::string what = program.is_store(*nodes.rbegin()) ? "store" : "cast";
    const std::string place = " at " + place_of(program, node.where.line);
    for (const auto& [mode, phrase] : modes) {
      if (mode != node.conversion().rounding) {
        changes.push_back(change_of("with " + fmt::format(fmt::runtime(phrase), what) + place,
                                    nodes, [to = mode](Node& n) { n.conversion().rounding = to; }));
      }
    }
    const bool saturates = node.conversion().saturate;
    changes.push_back(change_of(fmt::format("with a {} that {}{}", what,
                                            saturates ? "does not saturate" : "saturates", place),
                                nodes,
                                [saturates](Node& n) { n.conversion().saturate = !saturates; }));
  }
  return changes;
}

// Makes a mark do nothing, while every node keeps its id.
void pass_through(Node& node) {
  node.op = Op::reshape;
  node.attributes = {};
}

Changes dropped_casts(const Program& program) {
  const auto is_optional = [&](NodeId id, const Node& n) {
    return n.op == Op::cast && !n.as<ir::Cast>().structural && !program.is_store(id);
  };
  Changes changes;
  Nodes all;
  for (const Nodes& nodes : nodes_where(program, is_optional)) {
    const Node& node = program.nodes[*nodes.begin()];
    changes.push_back(
        change_of(fmt::format("without the cast to {} at {}", name_of(node.conversion().format),
                              place_of(program, node.where.line)),
                  nodes, pass_through));
    all.insert(nodes.begin(), nodes.end());
  }
  std::ranges::reverse(changes);
  if (changes.size() > 1) {
    changes.push_back(change_of("without any of its casts", all, pass_through));
  }
  return changes;
}

Changes added_casts(const Program& program) {
  const auto may_round = [](NodeId, const Node& n) {
    return n.rounds() || (n.op == Op::input && n.precision == Format::f32);
  };
  Changes changes;
  for (const Format format : likely_formats(program)) {
    const auto round = [format](ir::Patch& patch) {
      return patch.add(Op::cast, {patch.add(patch.node())}, patch.node().shape,
                       ir::Cast{default_conversion(format)});
    };
    for (const Nodes& nodes : nodes_where(program, may_round)) {
      const std::string subject = subject_of(program, program.nodes[*nodes.begin()]);
      changes.push_back({fmt::format("with {} rounded to {}", subject, name_of(format)),
                         [nodes, round](Program& p) { p = ir::replaced(p, nodes, round); }});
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

Changes narrower_accumulators(const Program& program) {
  const auto is_f32_sum = [](NodeId, const Node& n) {
    return n.traits().accumulates && n.accumulation().format == Format::f32;
  };
  Changes changes;
  for (const Format format : likely_formats(program)) {
    for (const Nodes& nodes : nodes_where(program, is_f32_sum)) {
      const Node& node = program.nodes[*nodes.begin()];
      changes.push_back(change_of(fmt::format("with the {} at {} accumulated in {}", name_of(node),
                                              place_of(program, node.where.line), name_of(format)),
                                  nodes, [format](Node& n) { n.accumulation().format = format; }));
    }
  }
  return changes;
}

Changes narrower_arithmetic(const Program& program) {
  Changes changes;
  for (const Format format : likely_formats(program)) {
    add_for_all(
        changes, program, fmt::format("with elementwise arithmetic in {}", name_of(format)),
        [](const Node& n) {
          return n.rounds() && !n.traits().accumulates && n.precision == Format::f32;
        },
        [format](Node& n) { n.precision = format; });
  }
  return changes;
}

class FitSearch {
 public:
  FitSearch(const Steps& steps, const Data& data, const Survey& rejection)
      : steps_(steps), data_(data), rejection_(rejection) {}

  // If `may_be_wide`, a change counts however wide its regions are, so long as they are certified.
  std::optional<Fit> first_of(Changes changes, bool may_be_wide) {
    may_be_wide_ = may_be_wide;
    const std::size_t affordable = most_steps_of_one_kind / steps_.steps.size();
    changes.resize(
        std::min(changes.size(), std::clamp(affordable, fewest_of_one_kind, most_of_one_kind)));
    for (const Change& change : changes) {
      Program program = steps_.program;
      change.apply(program);
      if (const auto power = power_if_fits(lower(program, steps_.options))) {
        return Fit{"the same plan " + change.description, *power};
      }
    }
    return std::nullopt;
  }

  // Tells whether the values around each output's worst one are near their regions, as they are
  // when a kernel computes the right thing coarsely.
  bool are_misses_small() const {
    const Evaluation evaluation(steps_, data_);
    for (int output = 0; output < std::ssize(data_.outputs); ++output) {
      if (rejection_.outputs[output].outside == 0) {
        continue;
      }
      const Bounds allowed = near_worst(evaluation, output);
      double scale = 0;
      double miss = 0;
      for (std::size_t i = 0; i < allowed.size(); ++i) {
        const double value = data_.outputs[output].at(allowed.first + static_cast<std::int64_t>(i));
        if (is_finite(allowed[i])) {
          scale = std::max(scale, std::abs(allowed.lo[i]));
          miss = std::max({miss, allowed.lo[i] - value, value - allowed.hi[i]});
        }
      }
      if (rejection_.outputs[output].non_finite > 0 || miss > scale * largest_small_miss) {
        return false;
      }
    }
    return true;
  }

 private:
  Bounds near_worst(const Evaluation& evaluation, int output) const {
    constexpr std::int64_t reach = 256;
    return evaluation.regions_around(output, rejection_.outputs[output].worst.position, reach)
        .allowed;
  }

  // Tells whether a changed reference's regions say much less than those that were missed.
  bool is_vacuous(const Widths& widths, int output) const {
    const Widths& before = rejection_.outputs[output].widths;
    const Format format = data_.outputs[output].format();
    return widths.power().uncertified > before.power().uncertified ||
           (!may_be_wide_ && widths.are_wide(format) && !before.are_wide(format));
  }

  // Most changed references already fail near the worst element, which costs little to find out.
  bool fits_near_worst(const Evaluation& evaluation) const {
    for (int output = 0; output < std::ssize(data_.outputs); ++output) {
      if (rejection_.outputs[output].outside == 0) {
        continue;
      }
      const Bounds allowed = near_worst(evaluation, output);
      Widths widths;
      widths.add(allowed, data_.outputs[output].format());
      if (!admits_all(allowed, data_.outputs[output]) || is_vacuous(widths, output)) {
        return false;
      }
    }
    return true;
  }

  std::optional<Power> power_if_fits(const Steps& steps) const {
    const Evaluation evaluation(steps, data_);
    if (!fits_near_worst(evaluation)) {
      return std::nullopt;
    }
    const Survey found = survey(steps, data_, evaluation, Until::first_miss);
    if (found.verdict() == Verdict::rejected) {
      return std::nullopt;
    }
    for (int output = 0; output < std::ssize(found.outputs); ++output) {
      if (is_vacuous(found.outputs[output].widths, output)) {
        return std::nullopt;
      }
    }
    return found.power();
  }

  const Steps& steps_;
  const Data& data_;
  const Survey& rejection_;
  bool may_be_wide_ = false;
};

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
  FitSearch search(steps, data, rejection);
  for (const auto kind : {redirected_casts, dropped_casts, added_casts, withdrawn_promises,
                          narrower_accumulators, narrower_arithmetic}) {
    if (std::optional<Fit> fit = search.first_of(kind(steps.program), false)) {
      return fit;
    }
  }
  // A long sum in 16 bits has regions that hold almost anything, and is a classic fault even so.
  const Changes accumulators = narrower_accumulators(steps.program);
  return !accumulators.empty() && search.are_misses_small() ? search.first_of(accumulators, true)
                                                            : std::nullopt;
}

}  // namespace numoracle::oracle
