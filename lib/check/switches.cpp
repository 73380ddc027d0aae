#include "check/switches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "check/verdict.hpp"
#include "ir/rewrite.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::check {
namespace {

constexpr std::size_t most_switches = 4;

std::vector<ir::Port> switches_of(const Problem& problem) {
  std::vector<ir::Port> switches;
  for (const reference::Declaration& declaration : problem.reference.value().declarations()) {
    const auto port = std::ranges::find(problem.program.inputs, declaration.name, &ir::Port::name);
    if (declaration.has_default && !info(port->format).is_float &&
        (port->value == 0 || port->value == 1) && switches.size() < most_switches) {
      switches.push_back(*port);
    }
  }
  return switches;
}

std::size_t weakness_count(const oracle::Explanation& report) {
  return std::ranges::count_if(
      report.by_output, [](const oracle::Power& power) { return !power.weaknesses.empty(); });
}

std::vector<Shape> buffer_shapes(const ir::Program& program) {
  std::vector<Shape> shapes;
  for (const auto* ports : {&program.inputs, &program.outputs}) {
    for (const ir::Port& port : *ports) {
      shapes.push_back(program.nodes[port.node].shape);
    }
  }
  return shapes;
}

bool passes_as_sharply(const Problem& problem, const oracle::Explanation& rejection) {
  if (!regions_admit(as_judged(problem))) {
    return false;
  }
  const oracle::Explanation report = report_on(problem, Diagnosis::none);
  return report.verdict == Verdict::accepted && weakness_count(report) <= weakness_count(rejection);
}

bool passes_without_casts(Problem problem, const oracle::Explanation& rejection) {
  std::set<ir::NodeId> casts;
  for (ir::NodeId id = 0; id < std::ssize(problem.program.nodes); ++id) {
    const ir::Node& node = problem.program.nodes[id];
    if (node.op == ir::Op::cast && !node.as<ir::Cast>().structural) {
      casts.insert(id);
    }
  }
  problem.program = ir::replaced(problem.program, casts,
                                 [](ir::Patch& patch) { return patch.node().operands.front(); });
  return !casts.empty() && passes_as_sharply(problem, rejection);
}

std::optional<std::string> try_flipping(Problem problem, const std::vector<ir::Port>& switches,
                                        const oracle::Explanation& rejection) {
  std::vector<std::string> settings;
  for (const ir::Port& port : switches) {
    const bool is_on = port.value == 0;
    problem.bindings.scalars[port.name] = is_on ? 1 : 0;
    const char* truth = is_on ? "True" : "False";
    settings.push_back(fmt::format("{}={}", port.name,
                                   port.format == Format::boolean ? truth
                                   : is_on                        ? "1"
                                                                  : "0"));
  }
  try {
    const Problem flipped = with_reference(problem, problem.reference.value());
    const bool passes = buffer_shapes(flipped.program) == buffer_shapes(problem.program) &&
                        passes_as_sharply(flipped, rejection);
    return passes ? std::optional(join(settings, " and ")) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // The integer was a size that cannot have the other value.
  }
}

}  // namespace

std::optional<std::string> admitting_switches(const Problem& problem,
                                              const oracle::Explanation& rejection) {
  const std::vector<ir::Port> switches = switches_of(problem);
  std::vector<std::vector<ir::Port>> flips;
  flips.reserve(switches.size() * switches.size());
  for (const ir::Port& port : switches) {
    flips.push_back({port});
  }
  for (std::size_t second = 0; second < switches.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      flips.push_back({switches[first], switches[second]});
    }
  }
  for (const std::vector<ir::Port>& flipped : flips) {
    if (std::optional<std::string> settings = try_flipping(problem, flipped, rejection)) {
      return settings;
    }
  }
  if (passes_without_casts(problem, rejection)) {
    return "accuracy=True or --accuracy";
  }
  return std::nullopt;
}

}  // namespace numoracle::check
