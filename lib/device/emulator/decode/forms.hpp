// The forms of each instruction whose meaning the emulator knows.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace numoracle::device::emulator {

// The most operands that an instruction of this opcode takes, or nothing if the form is unknown.
//
// A decoder takes each modifier by itself, so it would also give some meaning to a combination that
// ptxas refuses, or that a later PTX defines otherwise. Only the forms listed here reach a decoder.
std::optional<std::size_t> most_operands(std::string_view opcode);

}  // namespace numoracle::device::emulator
