// Measures how far a device's math functions stray from their real values.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "oracle/profile.hpp"

namespace numoracle::calibrate {

// A probe is one way in which a kernel may compute a function.
struct FunctionProbe {
  enum class Operands { single, pair, power };

  std::string function;  // This is the name that a profile gives it.
  Format format = Format::f32;
  ir::Math math = ir::Math::precise;
  std::string expression;  // This is CUDA code that reads x and y.
  std::string exact;  // This computes the function in f64, and gives NaN where nothing is promised.
  Operands operands = Operands::single;
  bool fast_math_flag = false;  // It is compiled with --use_fast_math.
};

std::vector<FunctionProbe> function_probes(int architecture);

struct FunctionMeasurement {
  FunctionProbe probe;
  bool exhaustive = false;
  double ulp = 0;  // These are the largest errors.
  double absolute = 0;
  double share_of_bound = 0;  // This is the largest error over what the profile allows there.
  // The largest error was here. This has the bits of x, and above them those of a 16-bit y.
  std::uint32_t worst_input = 0;
};

inline constexpr std::uint64_t every_input = std::uint64_t{1} << 32;

// Gives the profile's entry or, for a 16-bit function without one, the f32 entry and a rounding.
oracle::FunctionError allowed_error(const oracle::Profile& profile, const FunctionProbe& probe);

std::vector<FunctionMeasurement> measure_functions(device::Device& device,
                                                   std::span<const FunctionProbe> probes,
                                                   const oracle::Profile& profile,
                                                   std::uint64_t max_inputs = every_input);

}  // namespace numoracle::calibrate
