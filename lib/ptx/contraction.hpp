// Carries --fmad=false into the PTX itself.
#pragma once

#include <string>
#include <string_view>

namespace numoracle::ptx {

// The module with `.rn` on every floating-point mul, add and sub that names no rounding. The
// assembler may fuse only those that name none, such as the ones in cuda_fp16.h's inline assembly.
// nvcc stops that with an option to ptxas, but the driver's own assembler takes no such option.
std::string without_contraction(std::string_view text);

}  // namespace numoracle::ptx
