#include "oracle/stages.hpp"

#include <algorithm>
#include <numeric>

#include "support/parallel.hpp"

namespace numoracle::oracle {
namespace {

// These sizes count elements of a stage's largest step.
constexpr std::int64_t usual_tile = 2048;      // A dozen arrays of it fit the second-level cache.
constexpr std::int64_t largest_tile = 32768;   // Past it, keeping a result costs less than tiling.
constexpr std::int64_t matmul_tile = 1 << 19;  // Every tile reads all of b, so they are few.

// Stages are given up if they would run each step more often than this, or if there are this many.
constexpr std::size_t most_runs = 8;
constexpr std::size_t most_stages = 256;

// An extent is what a step has in common with the steps that share its tiles.
struct Extent {
  std::int64_t parts = 0;
  std::int64_t largest = 0;

  Extent with(Extent other) const {
    return {std::gcd(parts, other.parts), std::max(largest, other.largest)};
  }

  std::int64_t part_size() const { return largest / std::max<std::int64_t>(parts, 1); }
};

class Stager {
 public:
  explicit Stager(const Steps& steps) : steps_(steps.steps), stores_(steps.stores) {
    for (const Step& step : steps_) {
      largest_ = std::max(largest_, step.size);
    }
    for (const Step& step : steps_) {
      choose_reads(step);
    }
  }

  Staging run() && {
    std::vector<bool> is_kept(steps_.size());
    for (std::vector<int>& outputs : group_outputs()) {
      std::vector<StepId> roots;
      roots.reserve(outputs.size());
      for (const int output : outputs) {
        roots.push_back(stores_[output]);
      }
      staging_.final.push_back(stage_of(roots, is_kept));
      staging_.final.back().outputs = std::move(outputs);
    }
    std::size_t runs = 0;
    for (auto id = static_cast<StepId>(steps_.size()) - 1; id >= 0; --id) {
      if (is_kept[id]) {
        runs += staging_.kept.emplace_back(stage_of({id}, is_kept)).steps.size();
      }
      if (runs > most_runs * steps_.size() || staging_.kept.size() > most_stages) {
        return as_one_tile();
      }
    }
    std::ranges::reverse(staging_.kept);
    return std::move(staging_);
  }

 private:
  // Each stage of a recurrence would run all the turns before it again, and keep a state for good.
  // In one tile each step runs once, and a state is released as soon as the next one is known.
  Staging as_one_tile() {
    for (std::vector<Read>& reads : staging_.reads) {
      std::ranges::fill(reads, Read::tile);
    }
    std::vector<bool> is_kept(steps_.size());
    Stage stage = stage_of(stores_, is_kept);
    stage.parts = stage.parts_per_tile = 1;
    stage.outputs.resize(stores_.size());
    std::iota(stage.outputs.begin(), stage.outputs.end(), 0);
    return {std::move(staging_.reads), {}, {std::move(stage)}};
  }

  bool crosses_parts(const Step& step) const {
    if (!step.rule->is_view) {
      return false;
    }
    const bool keeps_rows = step.parts > 1 && step.size <= step.parts * step.row;
    return !keeps_rows && largest_ > step.parts * largest_tile;
  }

  // An operand is kept if sharing tiles with it would make them large, and it is the small one.
  void choose_reads(const Step& step) {
    const bool crosses = crosses_parts(step);
    const Extent own{crosses ? step.size : step.parts, step.size};
    Extent extent = own;
    std::vector<Read>& reads = staging_.reads.emplace_back();
    for (std::size_t i = 0; i < step.operands.size(); ++i) {
      const Extent source = extents_[step.operands[i]];
      const Extent both = own.with(source);
      const std::int64_t size = steps_[step.operands[i]].size;
      if (crosses || step.whole_operand == static_cast<int>(i)) {
        reads.push_back(Read::whole);
        continue;
      }
      const bool coarsens = both.parts < std::max(own.parts, source.parts);
      const bool keeps = coarsens && both.part_size() > largest_tile && size < both.largest;
      reads.push_back(keeps ? Read::slice : Read::tile);
      extent = extent.with(keeps ? Extent{size, size} : source);
    }
    extents_.push_back(extent);
  }

  // Outputs share a stage, and so their work and their errors, where that keeps tiles small.
  std::vector<std::vector<int>> group_outputs() const {
    std::vector<std::vector<int>> groups;
    std::vector<Extent> extents;
    for (int output = 0; output < static_cast<int>(stores_.size()); ++output) {
      const Extent own = extents_[stores_[output]];
      const auto joins = [own](Extent group) {
        return group.with(own).part_size() <=
               std::max({largest_tile, group.part_size(), own.part_size()});
      };
      const std::size_t group = std::ranges::find_if(extents, joins) - extents.begin();
      groups.resize(std::max(groups.size(), group + 1));
      extents.resize(groups.size());
      groups[group].push_back(output);
      extents[group] = extents[group].with(own);
    }
    return groups;
  }

  // Marks in `is_kept` what the stage needs from earlier ones.
  Stage stage_of(const std::vector<StepId>& roots, std::vector<bool>& is_kept) const {
    std::vector<bool> is_needed(steps_.size());
    Extent extent;
    for (const StepId root : roots) {
      is_needed[root] = true;
      extent = extent.with(extents_[root]);
    }
    Stage stage;
    for (StepId id = std::ranges::max(roots); id >= 0; --id) {
      if (!is_needed[id]) {
        continue;
      }
      stage.steps.push_back(id);
      std::vector<StepId>& releases = stage.releases.emplace_back();
      for (std::size_t i = 0; i < steps_[id].operands.size(); ++i) {
        const StepId operand = steps_[id].operands[i];
        if (staging_.reads[id][i] != Read::tile) {
          is_kept[operand] = true;
        } else if (!is_needed[operand]) {
          is_needed[operand] = true;
          releases.push_back(operand);
        }
      }
    }
    std::ranges::reverse(stage.steps);
    std::ranges::reverse(stage.releases);
    size_tiles(stage, extent);
    return stage;
  }

  void size_tiles(Stage& stage, Extent extent) const {
    const bool multiplies = std::ranges::any_of(
        stage.steps, [this](StepId id) { return steps_[id].rule->wants_large_tiles; });
    const std::int64_t share = (extent.largest + thread_count() - 1) / thread_count();
    std::int64_t tile = multiplies ? std::clamp(share, largest_tile, matmul_tile) : usual_tile;
    // Threads cost more than they save on a small tensor.
    tile = extent.largest <= largest_tile ? largest_tile : tile;
    stage.parts = std::max<std::int64_t>(extent.parts, 1);
    stage.parts_per_tile =
        std::max<std::int64_t>(tile / std::max<std::int64_t>(extent.part_size(), 1), 1);
  }

  const std::vector<Step>& steps_;
  const std::vector<StepId>& stores_;
  std::int64_t largest_ = 0;
  std::vector<Extent> extents_;
  Staging staging_;
};

}  // namespace

Staging staging_of(const Steps& steps) {
  return Stager(steps).run();
}

}  // namespace numoracle::oracle
