#include "noise/accumulation.hpp"

#include <algorithm>

namespace numoracle::noise {

Adder adder_of(const NodeSite& site) {
  Adder adder{site.arithmetic(),
              oracle::arithmetic_of(site.node.accumulation().format, site.node.math, site.profile)};
  if (site.liberties.unit_format != Format::f64) {
    for (const oracle::TensorCore& core :
         site.profile.tensor_cores.at(site.liberties.unit_format)) {
      const oracle::TensorCore worst = adder.core.value_or(core);
      adder.core = {std::min(worst.block, core.block),
                    std::min(worst.fraction_bits, core.fraction_bits),
                    std::min(worst.result_bits, core.result_bits)};
    }
  }
  return adder;
}

SumError checked_sum(const NodeSite& site, const Adder& adder, const Line& terms, double aligned) {
  SumError error = sum_error(terms, adder, aligned);
  if (error.sizes * site.liberties.late_divisor > adder.accumulator.max) {
    error.noise = unknown;
  }
  return error;
}

}  // namespace numoracle::noise
