// An instruction's name as a mnemonic and its modifiers, and patterns that describe such names.
#pragma once

#include <string_view>
#include <vector>

namespace numoracle::ptx {

// "ld.global.f32" has the mnemonic "ld" and the modifiers "global" and "f32".
struct Opcode {
  explicit Opcode(std::string_view text);

  std::string_view mnemonic;
  std::vector<std::string_view> modifiers;
};

// A pattern lists slots between spaces, as in "add|sub rn|rz? ftz? f32". The first slot is for the
// mnemonic, and `*` there takes any. A slot takes one of the words between its bars, and one that
// ends in `?` may stay empty. As in ptxas, types must come in the order of their slots, and other
// modifiers may come in any order.

// Whether every modifier has a slot, and every slot that needs a modifier has one.
bool matches(const Opcode& opcode, std::string_view pattern);

// Whether the opcode fills each slot of the pattern, whatever else it has.
bool includes(const Opcode& opcode, std::string_view pattern);

}  // namespace numoracle::ptx
