#include "oracle/sources.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "oracle/evaluation.hpp"

namespace numoracle::oracle {
namespace {

constexpr std::size_t most_sources_tried = 32;
constexpr std::size_t most_steps_tried = 400'000;  // Each source costs an evaluation.
constexpr std::size_t most_sources_shown = 3;

// The latest source comes first.
std::vector<WidthSource> sources_of(const Steps& steps, int output) {
  std::vector<WidthSource> sources;
  std::set<StepId> needed{steps.stores[output]};
  while (!needed.empty() && sources.size() < most_sources_tried) {
    const Step& step = steps.steps[needed.extract(std::prev(needed.end())).value()];
    needed.insert(step.operands.begin(), step.operands.end());
    const ir::Node& node = steps.program.nodes[step.node];
    if (step.never_wider) {
      continue;
    }
    const auto same = std::ranges::find_if(sources, [&](const WidthSource& source) {
      return source.line == node.where.line && source.operation == name_of(node);
    });
    if (same == sources.end()) {
      sources.push_back({node.where.line, name_of(node), {step.node}});
    } else {
      same->nodes.push_back(step.node);
    }
  }
  return sources;
}

}  // namespace

// A source's part is what the width loses when that source alone is free of error.
std::vector<WidthSource> widest_sources(const Steps& steps, const Data& data, int output,
                                        std::int64_t position, Interval unrounded) {
  const double width = unrounded.hi - unrounded.lo;
  if (!(width > 0 && width < infinity)) {
    return {};
  }
  std::vector<WidthSource> sources = sources_of(steps, output);
  sources.resize(std::min(sources.size(),
                          std::max(most_steps_tried / steps.steps.size(), most_sources_shown)));
  double total = 0;
  for (WidthSource& source : sources) {
    const Steps without = lower(steps.program, steps.options, source.nodes);
    const Regions regions = Evaluation(without, data).regions_around(output, position);
    const Interval left = regions.unrounded[position - regions.allowed.first];
    source.share = larger(width - (left.hi - left.lo), 0);
    total += source.share;
  }
  for (WidthSource& source : sources) {
    source.share /= std::max(total, width);
  }
  std::erase_if(sources, [](const WidthSource& source) { return source.share < 0.01; });
  std::ranges::sort(sources, std::greater(), &WidthSource::share);
  sources.resize(std::min(sources.size(), most_sources_shown));
  return sources;
}

// This walks back from the store through the widest operand of each step. Growth below one rounding
// of the output is not seen there, and so does not count. The turns of a loop multiply their
// growth.
std::optional<Jump> widest_jump(const Steps& steps, const std::vector<double>& widths, int output) {
  const Format format = store_of(steps.program, output).format;
  const double least = unit_roundoff(info(format).is_float ? format : Format::f32);
  struct Growth {
    Jump jump;
    double doublings = 0;
  };
  std::map<std::pair<int, std::string_view>, Growth> by_place;
  for (StepId id = steps.steps[steps.stores[output]].operands[0];
       !steps.steps[id].operands.empty();) {
    const Step& step = steps.steps[id];
    const StepId widest = std::ranges::max(step.operands, {}, [&](StepId i) { return widths[i]; });
    const ir::Node& node = steps.program.nodes[step.node];
    const Jump jump{node.where.line, name_of(node), widths[widest], widths[id]};
    if (jump.to > std::max(jump.from, least)) {
      Growth& growth = by_place.try_emplace({jump.line, jump.operation}, jump).first->second;
      growth.jump.from = jump.from;
      growth.doublings += std::log2(jump.to / std::max(jump.from, least));
    }
    id = widest;
  }
  const auto most =
      std::ranges::max_element(by_place, {}, [](const auto& at) { return at.second.doublings; });
  return most == by_place.end() ? std::nullopt : std::optional(most->second.jump);
}

}  // namespace numoracle::oracle
