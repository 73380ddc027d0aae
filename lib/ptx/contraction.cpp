#include "ptx/contraction.hpp"

#include <algorithm>
#include <initializer_list>

#include "ptx/lexer.hpp"
#include "ptx/opcode.hpp"

namespace numoracle::ptx {
namespace {

bool may_be_fused(const Opcode& opcode) {
  const auto has_any = [&](std::initializer_list<std::string_view> choices) {
    return std::ranges::find_first_of(opcode.modifiers, choices) != opcode.modifiers.end();
  };
  return has_any({"f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64"}) &&
         !has_any({"rn", "rz", "rm", "rp"});
}

}  // namespace

std::string without_contraction(std::string_view text) {
  std::string result;
  const char* copied = text.data();
  for (Lexer lexer(text); lexer.peek().kind != Lexeme::Kind::end;) {
    const std::string_view first = lexer.peek().text;
    const std::string_view mnemonic = first.substr(0, first.find('.'));
    if (mnemonic != "mul" && mnemonic != "add" && mnemonic != "sub") {
      lexer.next();
    } else if (may_be_fused(Opcode(lexer.opcode()))) {
      result.append(copied, mnemonic.data() + mnemonic.size()).append(".rn");
      copied = mnemonic.data() + mnemonic.size();
    }
  }
  return result.append(copied, text.data() + text.size());
}

}  // namespace numoracle::ptx
