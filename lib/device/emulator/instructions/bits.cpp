// Implements logic, shifts and bit fields.
#include <algorithm>

#include "device/emulator/instructions/families.hpp"
#include "device/emulator/instructions/lanewise.hpp"

namespace numoracle::device::emulator {
namespace {

u32 both(u32 a, u32 b) {
  return a & b;
}

u32 either(u32 a, u32 b) {
  return a | b;
}

u32 differing(u32 a, u32 b) {
  return a ^ b;
}

u32 is_zero(u32 a, u32 b) {
  return (a | b) == 0 ? 1 : 0;
}

u32 by_table(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (u32 entry = 0; entry < 8; ++entry) {
    const u32 matches = (a ^ truth((entry & 4) == 0)) & (b ^ truth((entry & 2) == 0)) &
                        (c ^ truth((entry & 1) == 0));
    result |= matches & (0 - (table >> entry & 1));
  }
  return result;
}

// A shift by the width or more leaves nothing but the sign.
template <typename T>
T shifted_left(T a, u32 count) {
  constexpr T width = 8 * sizeof(T);
  const T distance = count;
  return (a << (distance & (width - 1))) & (distance < width ? ~T{0} : 0);
}

template <typename T>
T shifted_right(T a, u32 count) {
  constexpr u32 width = 8 * sizeof(T);
  const T result = a >> static_cast<T>(std::min(count, width - 1));
  return std::is_signed_v<T> || count < width ? result : 0;
}

Halves wide_shifted_left(Halves a, u32 count) {
  const u32 crossing = shifted_right(a.low, 32 - count) | shifted_left(a.low, count - 32);
  return {shifted_left(a.low, count), shifted_left(a.high, count) | crossing};
}

u32 packed(u32 low, u32 high, u32 low_bits) {
  return (low & ~(~u32{0} << low_bits)) | high << low_bits;
}

u32 funnel(u64 joined, u32 count, u32 to_left, u32 clamps) {
  const u32 distance = clamps != 0 ? std::min(count, 32U) : count & 31;
  return static_cast<u32>(joined >> (to_left != 0 ? 32 - distance : distance));
}

u32 permuted(u32 a, u32 b, u32 selectors) {
  u32 result = 0;
  for (u32 index = 0; index < 4; ++index) {
    const u32 selector = selectors >> (4 * index);
    const u32 byte = ((selector & 4) != 0 ? b : a) >> (8 * (selector & 3));
    const u32 sign = 0 - (byte >> 7 & 1);
    result |= (((selector & 8) != 0 ? sign : byte) & 0xff) << (8 * index);
  }
  return result;
}

u64 low_bits(u32 count) {
  return count >= 64 ? ~u64{0} : (u64{1} << count) - 1;
}

// `a` is extended to 64 bits by its type, so bits past its end repeat the sign or are zero.
u64 extracted(u64 a, u32 start, u32 length, u32 is_signed) {
  start &= 0xff;
  length &= 0xff;
  if (is_signed == 0 || length == 0) {
    return shifted_right(a, start) & low_bits(length);
  }
  const u32 spare = 64 - std::min(length, 64U);
  const auto field = static_cast<u64>(shifted_right(static_cast<s64>(a), start));
  return static_cast<s64>(field << spare) >> spare;
}

u64 inserted(u64 field, u64 base, u32 start, u32 length) {
  const u64 mask = shifted_left(low_bits(length & 0xff), start & 0xff);
  return (base & ~mask) | (shifted_left(field, start & 0xff) & mask);
}

u32 ones(u64 a) {
  return std::popcount(a);
}

u32 leading_zeros(u64 a, u32 width) {
  return width - std::bit_width(a);
}

// Finds the highest bit that differs from the sign or, if `top` is given, its distance from there.
u32 highest_bit(u64 a, u32 is_signed, u32 top) {
  const u64 magnitude = is_signed != 0 && static_cast<s64>(a) < 0 ? ~a : a;
  const u32 position = std::bit_width(magnitude) - 1;
  return magnitude == 0 || top == 0 ? position : top - position;
}

u32 reversed(u32 a) {
  a = (a & 0x55555555) << 1 | (a >> 1 & 0x55555555);
  a = (a & 0x33333333) << 2 | (a >> 2 & 0x33333333);
  a = (a & 0x0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f);
  return __builtin_bswap32(a);
}

u32 nth_set_bit(u32 mask, u32 base, s32 offset) {
  s64 left = offset == 0 ? 1 : std::abs(s64{offset});
  for (u32 position = base; position < 32; position += offset < 0 ? -1 : 1) {
    left -= mask >> position & 1;
    if (left == 0) {
      return position;
    }
    if (offset == 0) {
      break;
    }
  }
  return ~u32{0};
}

u32 field_mask(u32 start, u32 length, u32 clamps) {
  const auto limited = [&](u32 count) { return clamps != 0 ? std::min(count, 32U) : count & 31; };
  return static_cast<u32>(low_bits(limited(length)) << limited(start));
}

Slot on_each_half(Decoder& d, Operation operation, Slot a, Slot b) {
  const RowId low = d.apply(operation, {a.low_half(), b.low_half()}).low;
  return {low, a.is_wide() ? d.apply(operation, {a.high_half(), b.high_half()}).low : no_row};
}

template <const Operation& operation>
void decode_logic(Decoder& d) {
  const Type type = d.take_type();
  d.write(on_each_half(d, operation, d.read(1, type), d.read(2, type)), type);
}

void decode_not(Decoder& d) {
  const Type type = d.take_type();
  d.write(on_each_half(d, bit_xor, d.read(1, type), d.builder().wide_constant(~u64{0})), type);
}

Slot read_wide(Decoder& d, std::size_t index, Type type) {
  return d.widen(d.read(index, type), type);
}

Slot cut_to_type(Slot value, Type type) {
  return type.is_wide() ? value : value.low_half();
}

void decode_logical_not(Decoder& d) {
  const Type type = d.take_type();
  d.write(cut_to_type(d.widen(d.apply(plain<is_zero>, {read_wide(d, 1, type)}), word_type), type),
          type);
}

void decode_table(Decoder& d) {
  const Type type = d.take_type();
  d.write(d.apply(vectorised<by_table>,
                  {d.read(1, type), d.read(2, type), d.read(3, type), d.read(4, type)}),
          type);
}

void decode_shift_left(Decoder& d) {
  const Type type = d.take_type();
  d.write(d.apply(type.is_wide() ? vectorised<wide_shifted_left> : vectorised<shifted_left<u32>>,
                  {d.read(1, type), d.read(2, word_type)}),
          type);
}

void decode_shift_right(Decoder& d) {
  const Type type = d.take_type();
  Operation operation = type.is_signed() ? shift_right_signed : shift_right;
  if (type.is_wide()) {
    operation = type.is_signed() ? vectorised<shifted_right<s64>> : vectorised<shifted_right<u64>>;
  }
  d.write(d.apply(operation, {d.read_extended(1, type), d.read(2, word_type)}), type);
}

void decode_funnel(Decoder& d) {
  const Slot to_left = d.constant(d.take_required({"r", "l"}));
  const Slot clamps = d.constant(d.take_required({"wrap", "clamp"}));
  const Type type = d.take_type();
  d.write(
      d.apply(plain<funnel>, {d.read(1, type), d.read(2, type), d.read(3, type), to_left, clamps}),
      type);
}

void decode_permute(Decoder& d) {
  const Type type = d.take_type();
  d.write(d.apply(vectorised<permuted>, {d.read(1, type), d.read(2, type), d.read(3, type)}), type);
}

void decode_extract(Decoder& d) {
  const Type type = d.take_type();
  const Slot field =
      d.apply(plain<extracted>, {read_wide(d, 1, type), d.read(2, word_type), d.read(3, word_type),
                                 d.constant(type.is_signed())});
  d.write(cut_to_type(field, type), type);
}

void decode_insert(Decoder& d) {
  const Type type = d.take_type();
  const Slot result = d.apply(plain<inserted>, {read_wide(d, 1, type), read_wide(d, 2, type),
                                                d.read(3, word_type), d.read(4, word_type)});
  d.write(cut_to_type(result, type), type);
}

void decode_count_ones(Decoder& d) {
  d.write(d.apply(plain<ones>, {read_wide(d, 1, d.take_type())}), word_type);
}

void decode_leading_zeros(Decoder& d) {
  const Type type = d.take_type();
  d.write(d.apply(plain<leading_zeros>, {read_wide(d, 1, type), d.constant(8 * type.bytes)}),
          word_type);
}

void decode_find_highest(Decoder& d) {
  const Type type = d.take_type();
  const Slot top = d.constant(d.take("shiftamt") ? 8 * type.bytes - 1 : 0);
  d.write(d.apply(plain<highest_bit>, {read_wide(d, 1, type), d.constant(type.is_signed()), top}),
          word_type);
}

void decode_reverse(Decoder& d) {
  const Type type = d.take_type();
  const Slot a = d.read(1, type);
  const Slot of_low = d.apply(plain<reversed>, {a.low_half()});
  d.write(a.is_wide() ? Slot{d.apply(plain<reversed>, {a.high_half()}).low, of_low.low} : of_low,
          type);
}

void decode_find_nth(Decoder& d) {
  const Type type = d.take_type();
  d.write(d.apply(plain<nth_set_bit>, {d.read(1, type), d.read(2, type), d.read(3, type)}), type);
}

void decode_mask(Decoder& d) {
  const Slot clamps = d.constant(d.take_required({"wrap", "clamp"}));
  const Type type = d.take_type();
  d.write(d.apply(plain<field_mask>, {d.read(1, type), d.read(2, type), clamps}), type);
}

constexpr Mnemonic bits_table[] = {
    {"and", decode_logic<bit_and>}, {"or", decode_logic<bit_or>},
    {"xor", decode_logic<bit_xor>}, {"not", decode_not},
    {"cnot", decode_logical_not},   {"lop3", decode_table},
    {"shl", decode_shift_left},     {"shr", decode_shift_right},
    {"shf", decode_funnel},         {"prmt", decode_permute},
    {"bfe", decode_extract},        {"bfi", decode_insert},
    {"popc", decode_count_ones},    {"clz", decode_leading_zeros},
    {"bfind", decode_find_highest}, {"brev", decode_reverse},
    {"fns", decode_find_nth},       {"bmsk", decode_mask},
};

}  // namespace

const Operation bit_and = vectorised<both>;
const Operation bit_or = vectorised<either>;
const Operation bit_xor = vectorised<differing>;
const Operation shift_right = vectorised<shifted_right<u32>>;
const Operation shift_right_signed = vectorised<shifted_right<s32>>;
const Operation pack_fields = vectorised<packed>;

Family bit_family() {
  return bits_table;
}

}  // namespace numoracle::device::emulator
