// Declares what the decoders of floating-point instructions share.
#pragma once

#include <optional>

#include "device/emulator/decode/decoder.hpp"
#include "device/emulator/instructions/floats.hpp"

namespace numoracle::device::emulator {

std::optional<Round> take_rounding(Decoder& d);

// Takes .ftz, and gives the bits that a subnormal of the type keeps.
Slot take_flush(Decoder& d, Type type);

// Applies an f32 or f64 operation under a rounding mode.
Slot apply_rounded(Decoder& d, Operation operation, std::initializer_list<Slot> inputs,
                   Round round);

// These convert between f32 and a narrower format. An f32 or an f64 passes through.
Slot to_float(Decoder& d, Slot code, Format format);
Slot from_float(Decoder& d, Slot value, Format format, Round round = Round::nearest,
                bool saturates = false);

// These apply .sat, which clamps to [0, 1], and .relu, on an f32 or an f64.
Slot clamp_to_unit(Decoder& d, Slot value);
Slot rectify(Decoder& d, Slot value);

// Gives one of the two elements of a pair, or a whole that is no pair, as an f32 or an f64.
Slot element_of(Decoder& d, Slot whole, Type type, int index);
// Flushes the subnormals of one or two 16-bit floats, as `kept` says.
Slot flush_halves(Decoder& d, Slot halves, Type type, Slot kept);
// Joins the results for the elements, given in the type's format.
Slot join_elements(Decoder& d, Slot first, Slot second, Type type);

// Computes an instruction of any float type by `compute(index)`, on each element in f32 or f64.
template <typename Compute>
Slot for_each_element(Decoder& d, Type type, Compute compute) {
  const Slot first = from_float(d, compute(0), type.format);
  return type.pair ? join_elements(d, first, from_float(d, compute(1), type.format), type) : first;
}

}  // namespace numoracle::device::emulator
