#include "calibrate/calibrate.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "compile/unit_builder.hpp"
#include "support/error.hpp"

namespace numoracle::calibrate {
namespace {

using ir::Math;
using oracle::FunctionError;

// Rounds up to four digits. The f64 functions that stand for the real values err by at most 2.5 of
// their own ulp, which is under 2^-26 of any bound here.
double scaled(double term, double share) {
  const double value = term * share * (1 + 0x1p-26);
  if (value == 0) {
    return 0;
  }
  const double unit = std::pow(10.0, std::floor(std::log10(value)) - 3);
  const double rounded = std::stod(fmt::format("{:.4g}", std::ceil(value / unit) * unit));
  return share <= 1 ? std::min(rounded, term) : rounded;
}

FunctionError scaled(const FunctionError& error, double share) {
  return {scaled(error.ulp, share), scaled(error.ulp_per_unit, share),
          scaled(error.relative, share), scaled(error.absolute, share),
          scaled(error.absolute_per_unit, share)};
}

std::string label(const FunctionProbe& probe) {
  return probe.expression + (probe.fast_math_flag ? " --use_fast_math" : "");
}

void set_functions(const Calibration& calibration, oracle::Profile& profile) {
  std::map<std::tuple<Format, Math, std::string>, double> shares;
  for (const FunctionMeasurement& measured : calibration.functions) {
    const FunctionProbe& probe = measured.probe;
    if (std::isinf(measured.share_of_bound)) {
      throw EnvironmentError("no bound holds for {} in {}, at input {:#x}", label(probe),
                             name_of(probe.format), measured.worst_input);
    }
    double& share = shares[{probe.format, probe.math, probe.function}];
    share = std::max({share, measured.share_of_bound, measured.exhaustive ? 0.0 : 1.0});
    oracle::Library& library = profile.libraries[probe.format];
    (probe.math == Math::fast ? library.fast : library.precise)[probe.function] =
        scaled(allowed_error(*oracle::default_profile(), probe), share);
  }
}

// The default models stay where an instruction fits none, and after Hopper, whose successors have
// instructions that are not probed.
void set_tensor_cores(const Calibration& calibration, oracle::Profile& profile) {
  const auto& measurements = calibration.tensor_cores;
  for (auto& [format, models] : profile.tensor_cores) {
    std::vector<oracle::TensorCore> found;
    bool complete = calibration.device.architecture <= 90;
    for (const TensorCoreMeasurement& measured : measurements) {
      if (measured.format == format && measured.model) {
        found.push_back(*measured.model);
        // The probe's mma takes 32 bytes of each factor. There is one that takes 16, of which ptxas
        // also makes every tf32 wmma, and its block can be no longer than that.
        const int half_depth = 16 / static_cast<int>(info(format).bytes);
        if (measured.instruction == "mma" && measured.model->block > half_depth) {
          found.push_back({half_depth, measured.model->fraction_bits, measured.model->result_bits});
        }
      }
      complete &= measured.format != format || measured.model;
    }
    if (complete && !found.empty()) {
      models.clear();
    }
    for (const oracle::TensorCore& model : found) {
      if (std::ranges::find(models, model) == models.end()) {
        models.push_back(model);
      }
    }
  }
}

}  // namespace

Calibration measure(device::Device& device) {
  Calibration calibration{device.describe(), compile::UnitBuilder().describe()};
  const int architecture = calibration.device.architecture;
  if (architecture < 80) {
    throw EnvironmentError("{} is sm_{}; calibration needs sm_80 or later", calibration.device.name,
                           architecture);
  }
  const oracle::Profile& against = *oracle::default_profile();
  calibration.functions = measure_functions(device, function_probes(architecture), against);
  calibration.tensor_cores = measure_tensor_cores(device, against);
  return calibration;
}

oracle::Profile profile_of(const Calibration& calibration) {
  oracle::Profile profile = *oracle::default_profile();
  profile.name = calibration.device.name;
  profile.description =
      fmt::format("Measured by numoracle calibrate on {} (sm_{}) with {}", calibration.device.name,
                  calibration.device.architecture, calibration.compiler);
  set_functions(calibration, profile);
  set_tensor_cores(calibration, profile);
  return profile;
}

std::vector<std::string> uncovered(const Calibration& calibration) {
  std::vector<std::string> sentences;
  const auto add = [&](const std::string& what, Format format, double share) {
    if (share > 1) {
      sentences.push_back(fmt::format("{} in {} errs by {:.5g} times the default profile's bound",
                                      what, name_of(format), share));
    }
  };
  for (const FunctionMeasurement& measured : calibration.functions) {
    add(label(measured.probe), measured.probe.format, measured.share_of_bound);
  }
  for (const TensorCoreMeasurement& measured : calibration.tensor_cores) {
    add(measured.instruction, measured.format, measured.share_of_bound);
  }
  return sentences;
}

std::string table_of(const Calibration& calibration) {
  std::string text = fmt::format("{:<7}{:<28}{:<8}{:>12}{:>12}{:>12}  {}\n", "format", "function",
                                 "inputs", "ulp", "absolute", "of default", "worst input");
  for (const FunctionMeasurement& measured : calibration.functions) {
    text += fmt::format("{:<7}{:<28}{:<8}{:>12.5g}{:>12.4g}{:>12.4f}  {:#x}\n",
                        name_of(measured.probe.format), label(measured.probe),
                        measured.exhaustive ? "all" : "sample", measured.ulp, measured.absolute,
                        measured.share_of_bound, measured.worst_input);
  }
  text +=
      fmt::format("\n{:<7}{:<13}{:<47}{:>12}\n", "format", "instruction", "model", "of default");
  for (const TensorCoreMeasurement& measured : calibration.tensor_cores) {
    const auto& model = measured.model;
    const std::string described =
        model ? fmt::format("block {}, {} fraction bits, {} result bits", model->block,
                            model->fraction_bits, model->result_bits)
              : "none fits bit for bit";
    text += fmt::format("{:<7}{:<13}{:<47}{:>12.4f}\n", name_of(measured.format),
                        measured.instruction, described, measured.share_of_bound);
  }
  return text;
}

}  // namespace numoracle::calibrate
