// What a GPU's driver checks as it loads a module.
#pragma once

#include <optional>
#include <string>

#include "ptx/syntax.hpp"

namespace numoracle::ptx {

// Why a device of this architecture would not load the module, if it would not: the target is not
// for that device, or the module uses what its own target or PTX version lacks. One such
// instruction is enough, whether or not any thread would reach it.
std::optional<std::string> refusal(const Module& module, int architecture);

}  // namespace numoracle::ptx
