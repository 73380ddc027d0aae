// Runs one block of threads: the paths of each warp, its collectives, and the barriers.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "device/emulator/machine/context.hpp"

namespace numoracle::device::emulator {

class Scheduler {
 public:
  // `registers` holds kernel.rows for each warp. `visited` gets a 1 for each basic block that
  // runs. The context's clock counts instructions, up to `budget`.
  Scheduler(const Kernel& kernel, int threads, Row* registers, Context& context, u64 budget,
            std::span<std::uint8_t> visited);

  // Throws Stop or Unsupported.
  void run_block();

 private:
  // A path is the lanes of one warp that are at the same place.
  struct Path {
    enum class State : std::uint8_t {
      ready,    // It is at the start of the basic block.
      yielded,  // It is ready, but the other paths go first.
      waiting,  // It is at the exit of the basic block.
    };

    u32 block = 0;
    Mask lanes = 0;
    State state = State::ready;
  };

  struct Warp {
    Row* rows = nullptr;
    Mask live = 0;
    int barrier = -1;  // The warp waits at this barrier, if it is not negative.
    std::vector<Path> paths;

    void add(Path path);
  };

  struct Barrier {
    u32 warps = 0;     // This many have arrived so far.
    u32 expected = 0;  // This counts warps, and 0 stands for all that have not exited.
    u32 threads = 0;
    u32 votes = 0;
  };

  void run_warp(Warp& warp);
  void run_path(Warp& warp, Path path, u32 next_path, u64 deadline);
  bool run_collective(const Warp& warp, const Instruction& instruction);
  bool gather_collective(Warp& warp);
  bool run_together(Warp& warp, const Instruction& model);
  bool arrive(Warp& warp);
  void release_barriers();
  void release(Warp& warp, const Barrier& barrier);
  Stop stop_at(Crash::Kind kind, const Path& path, std::string what) const;
  Stop deadlock();

  const Kernel& kernel_;
  int threads_;
  Context& context_;
  u64 budget_;
  std::span<std::uint8_t> visited_;
  std::vector<Warp> warps_;
  std::array<Barrier, 16> barriers_;
  int barriers_used_ = 0;
  u32 live_warps_ = 0;
  bool progressed_ = false;
};

}  // namespace numoracle::device::emulator
