// Cuts steps into stages that can each be evaluated tile by tile.
//
// Within a stage every step divides into the same number of equal parts, and part i of one step
// reads only part i of another. A tile is a run of parts. What must be read across parts, such as a
// transposed tensor or a tensor's maximum, is computed by an earlier stage and kept whole.
#pragma once

#include <algorithm>
#include <vector>

#include "oracle/steps.hpp"

namespace numoracle::oracle {

enum class Read {
  tile,   // The step reads the same tile of the same stage.
  slice,  // It reads the same parts of a result that was kept.
  whole,  // It reads all of a result that was kept.
};

struct Parts {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

struct Stage {
  std::vector<StepId> steps;  // They are in the order in which they run.
  std::vector<int> outputs;   // There are none if the last step is kept for later stages.
  std::int64_t parts = 1;
  std::int64_t parts_per_tile = 1;
  // For each of `steps`, this lists the results that are not needed after it.
  std::vector<std::vector<StepId>> releases;

  std::size_t tiles() const { return (parts + parts_per_tile - 1) / parts_per_tile; }

  Parts tile(std::size_t index) const {
    const auto first = static_cast<std::int64_t>(index) * parts_per_tile;
    return {first, std::min(parts_per_tile, parts - first)};
  }
};

struct Staging {
  std::vector<std::vector<Read>> reads;  // There is one for each operand of each step.
  std::vector<Stage> kept;               // Each of these stages needs only those before it.
  std::vector<Stage> final;
};

Staging staging_of(const Steps& steps);

}  // namespace numoracle::oracle
