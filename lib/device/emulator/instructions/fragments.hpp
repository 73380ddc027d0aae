// Says how the lanes of a warp hold a matrix.
//
// A fragment is a sequence of tiles of 8 lines, going down before they go across. Four lanes share
// a line of a tile, and each has a run of neighbouring elements. A line is a row of A and of the
// accumulator, and a column of B. PTX documents this for mma; for wmma it is left open, and this is
// what kernels that index an accumulator's elements expect.
#pragma once

#include "device/emulator/decode/decoder.hpp"

namespace numoracle::device::emulator {

struct MatrixShape {
  std::uint8_t m = 0;
  std::uint8_t n = 0;
  std::uint8_t k = 0;
};

// Takes a modifier such as .m16n8k16.
MatrixShape take_matrix_shape(Decoder& d);

struct Fragment {
  int lines;
  int length;  // A line has this many elements.
  int run;

  static Fragment of_factor(int lines, int depth, int element_bytes) {
    return {lines, depth, 4 / element_bytes};
  }
  static Fragment of_accumulator(MatrixShape shape) { return {shape.m, shape.n, 2}; }

  int elements() const { return lines * length / warp_size; }  // Each lane holds this many.
  int line(int lane, int element) const { return element / run % (lines / 8) * 8 + lane / 4; }
  int position(int lane, int element) const {
    return (element / run / (lines / 8) * 4 + lane % 4) * run + element % run;
  }
};

// Emits a collective in which the whole warp takes part.
Slots emit_warp_wide(Decoder& d, Instruction instruction, int outputs, Slots inputs);

// Decodes wmma.mma, whose first modifier is taken already.
void decode_fragment_product(Decoder& d);

}  // namespace numoracle::device::emulator
