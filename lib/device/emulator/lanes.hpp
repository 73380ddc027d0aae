// Provides operations on whole rows, written so that they vectorise.
#pragma once

#include <bit>
#include <cstdint>

#include "device/emulator/kernel.hpp"
#include "support/vectorised.hpp"

// Marks a function with loops over lanes. What it calls is inlined, and so shares its instruction
// set. GCC 12 loses exceptions from a direct call to such a function: one that throws must be
// called through a pointer, as handlers are.
#define NUMORACLE_LANE_LOOPS NUMORACLE_VECTORISED __attribute__((flatten))

namespace numoracle::device::emulator {

using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

inline constexpr Row lane_bits = [] {
  Row bits{};
  for (int lane = 0; lane < warp_size; ++lane) {
    bits[lane] = u32{1} << lane;
  }
  return bits;
}();

// Gives a condition as a predicate register holds it.
inline u32 truth(bool condition) {
  return condition ? ~u32{0} : 0;
}

inline int first_lane(Mask lanes) {
  return std::countr_zero(lanes);
}

inline Mask lanes_where(const Row& predicate) {
  Mask lanes = 0;
  for (int lane = 0; lane < warp_size; ++lane) {
    lanes |= predicate[lane] & lane_bits[lane];
  }
  return lanes;
}

inline void copy_lanes(Row& __restrict to, const Row& __restrict from, Mask lanes) {
  for (int lane = 0; lane < warp_size; ++lane) {
    const u32 chosen = truth((lanes & lane_bits[lane]) != 0);
    to[lane] = (from[lane] & chosen) | (to[lane] & ~chosen);
  }
}

// Visits the lanes of a mask, lowest first: `for (const int lane : Lanes{mask})`.
struct Lanes {
  Mask remaining;

  Lanes begin() const { return *this; }
  static Lanes end() { return {0}; }
  int operator*() const { return first_lane(remaining); }
  void operator++() { remaining &= remaining - 1; }
  bool operator==(const Lanes&) const = default;
};

}  // namespace numoracle::device::emulator
