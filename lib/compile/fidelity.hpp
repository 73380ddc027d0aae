// Holds a unit against nvcc's build of the user's untouched file.
//
// Blanking, stand-ins and NVRTC make builds fast, and each could change the program. So they are
// used only if they give the original the same code as nvcc gives the file.
#pragma once

#include <string>

#include "compile/analysis.hpp"
#include "compile/dependencies.hpp"

namespace numoracle::compile {

// Finds the fastest recipe that gives the same code, or says why that cannot be told. `unit` was
// read from `request`, whose files are still in place. Safe to call from several threads at once.
Fidelity check_against_nvcc(Unit unit, const AnalysisRequest& request, Dependencies& dependencies);

// Why the original, as built here, is not known to be nvcc's. It is empty if it is known.
std::string why_unchecked(const Unit& unit, const std::string& fingerprint);

}  // namespace numoracle::compile
