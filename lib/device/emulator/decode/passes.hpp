// Declares the passes that a kernel goes through between decoding and running, in their order.
#pragma once

#include "device/emulator/kernel.hpp"

namespace numoracle::device::emulator {

// Drops the basic blocks that nothing reaches, finds the loops, and sorts the rest so that a join
// follows both its sides and a loop's exits follow its body.
void order_blocks(Kernel& kernel);

// Removes copies and dead code, and fuses a multiplication and an addition where ptxas may.
void simplify(Kernel& kernel);

// Renumbers the rows so that those used within one basic block share a few, which stay in cache.
void allocate_rows(Kernel& kernel);

}  // namespace numoracle::device::emulator
