#include "calibrate/tensor_cores.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "calibrate/probe.hpp"
#include "numeric/encoding.hpp"
#include "numeric/rounding.hpp"
#include "support/hash.hpp"

namespace numoracle::calibrate {
namespace {

using oracle::TensorCore;

// Mirrors probes/tensor_cores.cu.
struct PackedTrial {
  std::array<std::byte, 32> a;
  std::array<std::byte, 32> b;
  float c;
};

// A trial is c + a·b, on normal numbers.
struct Trial {
  std::vector<double> a;
  std::vector<double> b;
  double c = 0;
};

// Exponents are spread by turns narrowly, for carries, and widely, for what alignment drops.
Trial draw_trial(Format format, std::uint64_t seed) {
  const std::uint64_t spread = seed % 7;
  const auto draw = [&](Format target) {
    seed = hash64("trial", seed);
    const double significand = 1 + std::ldexp(static_cast<double>(seed >> 40), -24);
    const int exponent = static_cast<int>((seed >> 1) % (2 * spread + 1) - spread);
    return round_to(std::ldexp(seed % 2 == 0 ? significand : -significand, exponent), target);
  };
  Trial trial{.c = draw(Format::f32)};
  for (std::size_t k = 0; k < sizeof(PackedTrial::a) / info(format).bytes; ++k) {
    trial.a.push_back(draw(format));
    trial.b.push_back(draw(format));
  }
  return trial;
}

double truncated(double value, int step_exponent) {
  return std::ldexp(std::trunc(std::ldexp(value, -step_exponent)), step_exponent);
}

// A product's exponent is the sum of its factors'. Every step here is exact in f64.
double predicted(const Trial& trial, const TensorCore& model) {
  double sum = trial.c;
  for (std::size_t first = 0; first < trial.a.size(); first += model.block) {
    const std::size_t last = std::min(first + model.block, trial.a.size());
    int largest = sum != 0 ? std::ilogb(sum) : std::numeric_limits<int>::min();
    for (std::size_t k = first; k < last; ++k) {
      largest = std::max(largest, std::ilogb(trial.a[k]) + std::ilogb(trial.b[k]));
    }
    sum = truncated(sum, largest - model.fraction_bits);
    for (std::size_t k = first; k < last; ++k) {
      sum += truncated(trial.a[k] * trial.b[k], largest - model.fraction_bits);
    }
    sum = sum != 0 ? truncated(sum, std::ilogb(sum) + 1 - model.result_bits) : 0;
  }
  return sum;
}

std::optional<TensorCore> fit(std::span<const Trial> trials, std::span<const float> results) {
  const auto fits = [&](const TensorCore& model) {
    return std::ranges::equal(trials, results, [&](const Trial& trial, float result) {
      return predicted(trial, model) == result;
    });
  };
  for (int block = 1; block <= static_cast<int>(trials.front().a.size()); block *= 2) {
    for (int fraction_bits = 8; fraction_bits <= 40; ++fraction_bits) {
      for (int result_bits = 8; result_bits <= 24; ++result_bits) {
        if (fits({block, fraction_bits, result_bits})) {
          return TensorCore{block, fraction_bits, result_bits};
        }
      }
    }
  }
  return std::nullopt;
}

// A step truncates its products and the accumulator, then their sum. The total magnitude bounds
// each of them.
double share_of_bound(const Trial& trial, float result, const std::vector<TensorCore>& models) {
  double exact = trial.c;
  double magnitude = std::abs(trial.c);
  for (std::size_t k = 0; k < trial.a.size(); ++k) {
    exact += trial.a[k] * trial.b[k];
    magnitude += std::abs(trial.a[k] * trial.b[k]);
  }
  double bound = 0;
  for (const TensorCore& model : models) {
    const double steps = std::ceil(static_cast<double>(trial.a.size()) / model.block);
    const double step =
        std::ldexp(model.block + 1, -model.fraction_bits) + std::ldexp(1, 1 - model.result_bits);
    bound = std::max(bound, steps * step * magnitude);
  }
  return std::isnan(result) ? HUGE_VAL : std::abs(result - exact) / bound;
}

std::vector<TensorCoreMeasurement> instructions_of(int architecture) {
  std::vector<TensorCoreMeasurement> instructions;
  for (const Format format :
       {Format::f16, Format::bf16, Format::tf32, Format::e4m3, Format::e5m2}) {
    if (info(format).bytes > 1 || architecture >= 89) {
      instructions.push_back({"mma", format});
    }
    if (architecture == 90) {
      instructions.push_back({"wgmma", format});
    }
  }
  return instructions;
}

std::vector<float> run_trials(device::Device& device, const compile::Build& build,
                              device::Launch launch, Format format, std::span<const Trial> trials) {
  std::vector<PackedTrial> packed(trials.size());
  for (std::size_t i = 0; i < trials.size(); ++i) {
    encode(trials[i].a, format, packed[i].a.data());
    encode(trials[i].b, format, packed[i].b.data());
    packed[i].c = static_cast<float>(trials[i].c);
  }
  std::vector<float> results(trials.size(), NAN);
  launch.grid[0] = static_cast<std::uint32_t>(trials.size());
  launch.arguments = {pointer_to(0), pointer_to(1)};
  const device::Job job{.buffers = {{"results", std::as_writable_bytes(std::span(results)), true},
                                    {"trials", std::as_writable_bytes(std::span(packed)), false}},
                        .steps = {launch}};
  run_probes(device, build, std::span(&job, 1));
  return results;
}

}  // namespace

std::vector<TensorCoreMeasurement> measure_tensor_cores(device::Device& device,
                                                        const oracle::Profile& profile,
                                                        std::size_t trial_count) {
  const int architecture = device.describe().architecture;
  std::vector<TensorCoreMeasurement> measurements = instructions_of(architecture);
  ProbeSource source{.file = "tensor_cores.cu"};
  if (architecture == 90) {
    source.suffix = ptx::Target::Suffix::specific;
  }
  for (const TensorCoreMeasurement& measurement : measurements) {
    source.kernels.push_back(
        fmt::format("{}_{}", measurement.instruction, name_of(measurement.format)));
  }
  const compile::Build build = build_probes(source, architecture);

  for (std::size_t index = 0; index < measurements.size(); ++index) {
    TensorCoreMeasurement& measurement = measurements[index];
    std::vector<Trial> trials;
    trials.reserve(trial_count);
    for (std::size_t seed = 0; seed < trial_count; ++seed) {
      trials.push_back(draw_trial(measurement.format, seed));
    }
    const device::Launch launch{.entry = build.entries[index],
                                .block = {measurement.instruction == "mma" ? 32U : 128U, 1, 1}};
    const std::vector<float> results =
        run_trials(device, build, launch, measurement.format, trials);
    measurement.model = fit(trials, results);
    const std::vector<TensorCore>& models = profile.tensor_cores.at(measurement.format);
    for (std::size_t i = 0; i < trials.size(); ++i) {
      measurement.share_of_bound =
          std::max(measurement.share_of_bound, share_of_bound(trials[i], results[i], models));
    }
  }
  return measurements;
}

}  // namespace numoracle::calibrate
