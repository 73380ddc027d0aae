// Measures how far a device's math functions stray from their real values.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "oracle/profile.hpp"

namespace numoracle::calibrate {

// One way in which a kernel may compute a function.
struct FunctionProbe {
  enum class Operands { single, pair, power };

  std::string function;  // As a profile names it.
  Format format = Format::f32;
  ir::Math math = ir::Math::precise;
  std::string expression;  // In CUDA, of x and y.
  std::string exact;       // The same in f64; NaN where nothing is promised.
  Operands operands = Operands::single;
  bool fast_math_flag = false;  // Whether it is compiled with --use_fast_math.
};

std::vector<FunctionProbe> function_probes(int architecture);

struct FunctionMeasurement {
  FunctionProbe probe;
  bool exhaustive = false;
  double ulp = 0;  // The largest errors.
  double absolute = 0;
  double share_of_bound = 0;      // The largest error over what the profile allows there.
  std::uint32_t worst_input = 0;  // Where that was: the bits of x, and above them of a 16-bit y.
};

inline constexpr std::uint64_t every_input = std::uint64_t{1} << 32;

// The profile's entry or, for a 16-bit function without one, the f32 entry and a rounding.
oracle::FunctionError allowed_error(const oracle::Profile& profile, const FunctionProbe& probe);

std::vector<FunctionMeasurement> measure_functions(device::Device& device,
                                                   std::span<const FunctionProbe> probes,
                                                   const oracle::Profile& profile,
                                                   std::uint64_t max_inputs = every_input);

}  // namespace numoracle::calibrate
