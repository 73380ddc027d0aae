// Finds races on the shared memory of one block, and notes reads of what no thread has written.
//
// Two accesses race if different threads make them, one changes the bytes, not both are atomic or
// volatile, and nothing orders them. A barrier of the whole block orders everything. For weaker
// means the test is a necessary condition, so it may miss a race but never invents one: two
// threads count as ordered once each has synchronised since the earlier access: by a collective of
// the warp that they share, or by a named barrier or a fence.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "device/emulator/machine/memory.hpp"

namespace numoracle::device::emulator {

class RaceDetector {
 public:
  // No store of the kernel is narrower than `granule` bytes, so that is the unit of tracking.
  void start_launch(u32 shared_end, u32 granule);
  void start_block();

  void synchronise_block();
  void synchronise_lanes(int warp, Mask lanes);
  void fence(int warp);
  // Call this after an atomic or volatile read, which may have seen a flag that another thread set.
  void acquire(int warp);

  // This is an access by the lanes of `place`. It is strong if it is atomic or volatile.
  struct Access {
    const Place& place;
    u32 bytes;
    int warp;
    LocationId location;
    bool strong = false;
  };

  // The lanes of a butterfly reduction end with one sum, but not always with the same bits: the
  // compiler may fuse each lane's own product into its first addition. All may store it to one
  // address, and one of them succeeds. So after a butterfly, such lanes all store one value.
  void note_shuffle(int warp, bool is_butterfly) {
    warps_[warp].butterfly = is_butterfly ? now_ : 0;
  }
  bool follows_butterfly(int warp) const { return warps_[warp].butterfly >= block_started_; }

  // These throw Stop on a race.
  void read(const Access& access);
  // Call before the lane stores `value`. Null stands for a value that differs from the present one.
  void write(const Access& access, int lane, const std::byte* value);

  // An asynchronous copy conflicts with every access from its start until its thread waits for it.
  void start_copy(const Access& access);
  void commit_copies(int warp, Mask lanes);
  void await_copies(int warp, Mask lanes, u32 groups_left);

  // Correct code may read unwritten memory and discard the value, so this is not yet a fault.
  std::optional<Stop> unwritten_read;

 private:
  // A stamp is copied whole in the inner loops, so it is kept to eight bytes.
  struct alignas(8) Stamp {
    static constexpr u32 strong_bit = 1 << 10;
    static constexpr u32 agreed_bit = 1 << 11;  // Other threads have written this same value.
    static constexpr int location_shift = 12;

    u32 time = 0;
    u32 fields = 0;  // This packs the thread, the two bits, and the location.

    u32 thread() const { return fields % strong_bit; }
    FaultSite site() const { return {static_cast<int>(thread()), fields >> location_shift}; }
  };

  struct Cell {
    Stamp write;
    Stamp read;
    // This read is by another thread than `read`, and from another warp if there was one.
    Stamp other_read;
  };

  struct Copy {
    Row offsets;
    Row groups;
    Mask lanes;
    u32 bytes;
  };

  struct WarpState {
    Row lane_synchronised{};  // This has the time at which each lane last synchronised.
    u32 released = 0;
    u32 acquired = 0;
    u32 butterfly = 0;  // This is the time of the latest shuffle, if that was a butterfly.
    Row committed_groups{};
    std::deque<Copy> copies;
  };

  Stamp stamp(const Access& access, int lane) const;
  bool conflicts(Stamp earlier, Stamp now) const;
  void finish_copy(Copy& copy, int warp, Mask lanes);
  void check_read(u32 index, Stamp now);
  [[noreturn]] void report(u32 index, Stamp earlier, Stamp now, const char* verb,
                           const char* earlier_verb) const;

  std::vector<Cell> cells_;
  std::array<WarpState, 32> warps_;
  int granule_bits_ = 0;
  bool copied_ = false;
  // Time advances at each synchronisation and never restarts, so old stamps need no clearing.
  u32 now_ = 1;
  u32 block_started_ = 1;
  u32 block_synchronised_ = 1;
};

}  // namespace numoracle::device::emulator
