// Moves the elements of a vector operand to and from the 32-bit words that hold them.
#pragma once

#include "device/emulator/decode/decoder.hpp"

namespace numoracle::device::emulator {

Slots pack_words(Decoder& d, const Slots& elements, int element_bytes);
Slots unpack_words(Decoder& d, const Slots& words, int element_bytes, std::size_t count);

}  // namespace numoracle::device::emulator
