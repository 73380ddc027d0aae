// Presents one PTX instruction, as the function that decodes it sees it: its modifiers and its
// operands.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "device/emulator/decode/symbols.hpp"

namespace numoracle::device::emulator {

using ptx::Operand;
using ptx::Type;

inline constexpr Type word_type{Type::Kind::unsigned_integer, 4};
inline constexpr Type wide_type{Type::Kind::unsigned_integer, 8};
inline constexpr Type predicate_type{Type::Kind::predicate, 4};

struct Address {
  Slot base;  // This always has two rows.
  s64 offset = 0;
  Space space = Space::generic;
};

// Whatever is amiss throws Unsupported, with the reason if there is one to give.
class Decoder {
 public:
  Decoder(const ptx::BodyStatement& statement, Frame& frame, Builder& builder);

  Builder& builder() const { return builder_; }
  Slot constant(u32 bits) const { return builder_.constant(bits); }
  Slot apply(Operation operation, std::initializer_list<Slot> inputs) const {
    return builder_.apply(operation, inputs);
  }
  static void require(bool condition);

  std::string_view mnemonic() const { return words_[0]; }
  bool ends_in_real_type() const;

  bool has(std::string_view modifier) const;
  // Each modifier must be taken once, so that none is overlooked.
  bool take(std::string_view modifier);
  // Gives the position among `choices` of the first modifier that is one of them.
  std::optional<int> take_one_of(std::initializer_list<std::string_view> choices);
  int take_required(std::initializer_list<std::string_view> choices);
  std::optional<std::string_view> take_starting_with(std::string_view prefix);
  void ignore(std::initializer_list<std::string_view> modifiers);
  Type take_type();
  Space take_space();
  void check_all_taken() const;

  std::size_t operand_count() const { return statement_.operands.size(); }
  const Operand& operand(std::size_t index) const;
  // Gives the items of a list or a pair. Any other operand is its own one item.
  std::span<const Operand> items(std::size_t index) const;
  std::optional<Symbol> find(std::string_view name) const;

  Slot read(const Operand& source, Type type);
  Slot read(std::size_t index, Type type) { return read(operand(index), type); }
  Slots read_items(std::size_t index, Type type);
  // Reads an integer, and extends it to 32 bits if the type has fewer.
  Slot read_extended(std::size_t index, Type type) { return extend(read(index, type), type); }
  u64 literal(std::size_t index) const;
  Address address(std::size_t index, Space space);

  // Extends an integer if the register is wider than the type.
  void write(const Operand& destination, Slot value, Type type);
  void write(Slot value, Type type) { write(operand(0), value, type); }
  void write_items(std::size_t index, const Slots& values, Type type);

  // These extend an integer of `type`: the first to at least 32 bits, and the second to 64.
  Slot extend(Slot value, Type type) const;
  Slot widen(Slot value, Type type) const;

 private:
  static constexpr std::size_t max_words = 24;

  const ptx::BodyStatement& statement_;
  Frame& frame_;
  Builder& builder_;
  std::array<std::string_view, max_words> words_;  // A modifier is emptied when it is taken.
  std::size_t word_count_ = 0;
};

// Reads a register with a name such as "%tid.x". The result has 64 bits.
std::optional<Slot> special_register(std::string_view name, Builder& builder);

}  // namespace numoracle::device::emulator
