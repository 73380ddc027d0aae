#include "compile/gencode.hpp"

#include <algorithm>
#include <tuple>

#include "compile/compiler.hpp"

namespace numoracle::compile {
namespace {

// The driver prefers the later ones.
enum class Fit { none, if_reassembled, ptx, machine_code };

Fit fit_of(const Gencode& gencode, int architecture) {
  if (runs_on(gencode.image, architecture)) {
    if (!gencode.is_machine_code) {
      return Fit::ptx;
    }
    if (gencode.image.architecture / 10 == architecture / 10) {
      return Fit::machine_code;
    }
  }
  return runs_on(gencode.source, architecture) ? Fit::if_reassembled : Fit::none;
}

// A device may be newer than the toolkit.
ptx::Target own_target(int architecture) {
  const std::vector<int> known = nvrtc_architectures(toolkit());
  const auto newer = std::ranges::upper_bound(known, architecture);
  return {newer == known.begin() ? architecture : newer[-1]};
}

int oldest_architecture() {
  const std::vector<int> known = nvrtc_architectures(toolkit());
  return known.empty() ? 0 : known.front();
}

}  // namespace

ptx::Target choose_target(std::span<const Gencode> gencodes, int architecture) {
  if (gencodes.empty()) {
    return own_target(architecture);
  }
  // A project's list often starts with targets that this toolkit has dropped.
  const int oldest = gencodes.size() > 1 && find_toolkit() ? oldest_architecture() : 0;
  const auto preference = [&](const Gencode& gencode) {
    const int distance = std::abs(gencode.image.architecture - architecture);
    return std::tuple(gencode.source.architecture >= oldest, fit_of(gencode, architecture),
                      -distance, gencode.image.suffix, gencode.source.architecture,
                      gencode.source.suffix);
  };
  return std::ranges::max(gencodes, {}, preference).source;
}

}  // namespace numoracle::compile
