// Turns a reference's formats and a profile's entries into the numbers that the calculus takes.
#pragma once

#include <string_view>

#include "calculus/arithmetic.hpp"
#include "oracle/bounds.hpp"
#include "oracle/profile.hpp"

namespace numoracle::oracle {

// This is an Arithmetic, with the words of the reference that it was made from.
struct DeclaredArithmetic : Arithmetic {
  Format format = Format::f64;
  ir::Math math = ir::Math::precise;
  bool is_ideal = false;  // If true, nothing rounds and library functions are exact.
};

DeclaredArithmetic arithmetic_of(Format format, ir::Math math, const Profile& profile);
DeclaredArithmetic ideal_arithmetic();

// Returns the profile's entry for a library function.
FunctionBound library_bound(std::string_view name, const DeclaredArithmetic& arithmetic,
                            const Profile& profile);

// Returns the relative error of 1/x. With one more rounding it covers a division too.
double reciprocal_error(const DeclaredArithmetic& arithmetic, const Profile& profile);

// Bounds e^x through either `exp` or `exp2`, with every relative error written as a shift of x.
FunctionBound exponential_bound(const DeclaredArithmetic& arithmetic, const Profile& profile);

}  // namespace numoracle::oracle
