// Defines what an instruction sees as it runs.
#pragma once

#include <cstring>
#include <string>
#include <type_traits>

#include "device/device.hpp"
#include "device/emulator/lanes.hpp"

namespace numoracle::device::emulator {

class Memory;
class RaceDetector;

struct Context {
  Row* rows = nullptr;  // These are the warp's registers.
  Mask lanes = 0;       // These lanes run the instruction, and there is always one.
  int warp = 0;
  bool polled = false;  // This is set by accesses with which a thread could be waiting for another.
  u64 clock = 0;        // This counts the instructions so far in this job.
  int architecture = 0;
  Memory* memory = nullptr;
  RaceDetector* races = nullptr;

  Row& output(const Instruction& instruction, int index = 0) const {
    return rows[instruction.rows[index]];
  }
  const Row& input(const Instruction& instruction, int index) const {
    return rows[instruction.rows[instruction.outputs + index]];
  }
};

// A site is a thread of the running block, at a place in the source.
struct FaultSite {
  int thread = 0;
  LocationId location = 0;
};

// Ends a launch. The report is the thread, then `what` it did, then the other thread if any.
struct Stop {
  Crash::Kind kind = Crash::Kind::fault;
  FaultSite site;
  std::string what;
  std::optional<FaultSite> other;
};

inline FaultSite site_of(const Instruction& instruction, const Context& context, int lane) {
  return {context.warp * warp_size + lane, instruction.location};
}

// Packs a handler's settings, which are a small struct, for Instruction::detail.
template <typename Detail>
u64 pack_detail(const Detail& detail) {
  static_assert(sizeof(Detail) <= sizeof(u64) && std::has_unique_object_representations_v<Detail>);
  u64 bits = 0;
  std::memcpy(&bits, &detail, sizeof detail);
  return bits;
}

template <typename Detail>
Detail detail_of(const Instruction& instruction) {
  Detail detail;
  std::memcpy(static_cast<void*>(&detail), &instruction.detail, sizeof detail);
  return detail;
}

}  // namespace numoracle::device::emulator
