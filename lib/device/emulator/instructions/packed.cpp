// Implements integer instructions on several narrow fields of one word.
#include <algorithm>

#include "device/emulator/instructions/families.hpp"
#include "device/emulator/instructions/lanewise.hpp"

namespace numoracle::device::emulator {
namespace {

s32 field(u32 word, u32 index, u32 bits, u32 is_signed) {
  const u32 on_top = word << (32 - bits * (index + 1));
  return is_signed != 0 ? static_cast<s32>(on_top) >> (32 - bits)
                        : static_cast<s32>(on_top >> (32 - bits));
}

u32 placed(s32 value, u32 index, u32 bits) {
  return (static_cast<u32>(value) & ((1U << bits) - 1)) << (index * bits);
}

s32 saturated(s32 value, u32 bits, u32 is_signed) {
  const s32 count = 1 << bits;
  return is_signed != 0 ? std::clamp(value, -count / 2, count / 2 - 1)
                        : std::clamp(value, 0, count - 1);
}

enum class OnHalves : u32 { add, minimum, maximum };

u32 on_halves(u32 a, u32 b, u32 operation, u32 is_signed, u32 rectifies) {
  u32 result = 0;
  for (const u32 half : {0, 1}) {
    const s32 x = field(a, half, 16, is_signed);
    const s32 y = field(b, half, 16, is_signed);
    const s32 choices[] = {x + y, std::min(x, y), std::max(x, y)};
    result |=
        placed(rectifies != 0 ? std::max(choices[operation], 0) : choices[operation], half, 16);
  }
  return result;
}

template <OnHalves operation>
void decode_on_halves(Decoder& d) {
  const Slot is_signed = d.constant(d.take_required({"u16x2", "s16x2"}));
  d.write(d.apply(plain<on_halves>,
                  {d.read(1, word_type), d.read(2, word_type),
                   d.constant(static_cast<u32>(operation)), is_signed, d.constant(d.take("relu"))}),
          word_type);
}

// The fields of `a` and `b`, in that order, are shifted into `rest` from below.
u32 converted_pair(s32 a, s32 b, u32 rest, u32 bits, u32 is_signed) {
  return static_cast<u32>(u64{rest} << (2 * bits)) |
         placed(saturated(a, bits, is_signed), 1, bits) |
         placed(saturated(b, bits, is_signed), 0, bits);
}

void decode_convert_and_pack(Decoder& d) {
  const int target = d.take_required({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  Decoder::require(d.take("pack") && d.take("sat") && d.take("s32"));
  const Slot rest = d.take("b32") ? d.read(3, word_type) : d.constant(0);
  d.write(d.apply(plain<converted_pair>, {d.read(1, word_type), d.read(2, word_type), rest,
                                          d.constant(2 << target / 2), d.constant(target % 2)}),
          word_type);
}

enum class Distances : u32 { wrapped, saturated, added };

// Bits 0, 1 and 2 of `signs` are for the result, `a` and `b`.
u32 byte_distances(u32 a, u32 b, u32 c, u32 signs, u32 mode) {
  const auto distances = static_cast<Distances>(mode);
  u32 result = distances == Distances::added ? c : 0;
  for (const u32 byte : {0, 1, 2, 3}) {
    s32 distance = std::abs(field(a, byte, 8, signs & 2) - field(b, byte, 8, signs & 4));
    distance = distances == Distances::saturated ? saturated(distance, 8, signs & 1) : distance;
    result += distances == Distances::added ? distance : placed(distance, byte, 8);
  }
  return result;
}

void decode_byte_distances(Decoder& d) {
  u32 signs = 0;
  for (const u32 bit : {1, 2, 4}) {
    signs |= d.take_type().is_signed() ? bit : 0;
  }
  const u32 mode = d.take_one_of({"sat", "add"}).value_or(-1) + 1;
  d.write(
      d.apply(plain<byte_distances>, {d.read(1, word_type), d.read(2, word_type),
                                      d.read(3, word_type), d.constant(signs), d.constant(mode)}),
      word_type);
}

// Gives the sum of products of bytes, or of halves of `a` with bytes of `b`.
u32 dot_product(u32 a, u32 b, u32 c, u32 a_bits, u32 a_signed, u32 b_signed) {
  for (u32 index = 0; index < 32 / a_bits; ++index) {
    c += static_cast<u32>(field(a, index, a_bits, a_signed) * field(b, index, 8, b_signed));
  }
  return c;
}

void decode_dot_product(Decoder& d) {
  const bool of_halves = d.mnemonic() == "dp2a";
  Slot b = d.read(2, word_type);
  if (of_halves && d.take_required({"lo", "hi"}) == 1) {
    b = d.apply(shift_right, {b, d.constant(16)});
  }
  const auto take_sign = [&d] {
    const Type type = d.take_type();
    Decoder::require(!type.is_real());
    return d.constant(type.is_signed());
  };
  const Slot a_signed = take_sign();
  const Slot b_signed = take_sign();
  d.write(d.apply(plain<dot_product>, {d.read(1, word_type), b, d.read(3, word_type),
                                       d.constant(of_halves ? 16 : 8), a_signed, b_signed}),
          word_type);
}

constexpr Mnemonic packed_table[] = {
    {"add", decode_on_halves<OnHalves::add>},
    {"min", decode_on_halves<OnHalves::minimum>},
    {"max", decode_on_halves<OnHalves::maximum>},
    {"cvt", decode_convert_and_pack},
    {"vabsdiff4", decode_byte_distances},
    {"dp4a", decode_dot_product},
    {"dp2a", decode_dot_product},
};

}  // namespace

bool is_packed(const Decoder& d) {
  const std::string_view name = d.mnemonic();
  return d.has("u16x2") || d.has("s16x2") || d.has("pack") || name == "vabsdiff4" ||
         name == "dp4a" || name == "dp2a";
}

Family packed_family() {
  return packed_table;
}

}  // namespace numoracle::device::emulator
