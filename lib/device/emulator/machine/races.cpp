#include "device/emulator/machine/races.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace numoracle::device::emulator {
namespace {

constexpr u32 in_flight = UINT32_MAX;  // The time of a copy that no thread has waited for.
constexpr u32 location_limit = 1 << 20;

s64 user_offset(u32 address) {
  return s64{address} - reserved_shared_bytes;
}

}  // namespace

void RaceDetector::start_launch(u32 shared_end, u32 granule) {
  granule_bits_ = std::countr_zero(granule);
  cells_.resize(std::max<std::size_t>(cells_.size(), (shared_end >> granule_bits_) + 1));
}

void RaceDetector::start_block() {
  if (copied_ || now_ > UINT32_MAX / 2) {
    std::fill(cells_.begin(), cells_.end(), Cell{});
    warps_.fill({});
    copied_ = false;
    now_ = 1;
  }
  synchronise_block();
  block_started_ = now_;
}

void RaceDetector::synchronise_block() {
  block_synchronised_ = ++now_;
}

void RaceDetector::synchronise_lanes(int warp, Mask lanes) {
  ++now_;
  Row& times = warps_[warp].lane_synchronised;
  if (lanes == all_lanes) {
    times.fill(now_);
    return;
  }
  for (const int lane : Lanes{lanes}) {
    times[lane] = now_;
  }
}

void RaceDetector::fence(int warp) {
  acquire(warp);
  warps_[warp].released = now_;
}

void RaceDetector::acquire(int warp) {
  warps_[warp].acquired = ++now_;
}

RaceDetector::Stamp RaceDetector::stamp(const Access& access, int lane) const {
  return {.time = now_,
          .thread = static_cast<u32>(access.warp * warp_size + lane),
          .strong = access.strong,
          .location = access.location < location_limit ? access.location : 0};
}

bool RaceDetector::conflicts(Stamp earlier, Stamp now) const {
  if (earlier.time < block_synchronised_) {
    return false;
  }
  if (earlier.time == in_flight) {
    return true;
  }
  if (earlier.thread == now.thread || (earlier.strong && now.strong)) {
    return false;
  }
  const WarpState& theirs = warps_[earlier.thread / warp_size];
  const WarpState& ours = warps_[now.thread / warp_size];
  if (earlier.time < std::min(theirs.released, ours.acquired)) {
    return false;
  }
  return &theirs != &ours ||
         earlier.time >= std::min(ours.lane_synchronised[earlier.thread % warp_size],
                                  ours.lane_synchronised[now.thread % warp_size]);
}

void RaceDetector::report(u32 index, Stamp earlier, Stamp now, const char* verb,
                          const char* earlier_verb) const {
  const std::string conflict = earlier.time == in_flight
                                   ? "before the end of an asynchronous copy"
                                   : fmt::format("in a race with a {}", earlier_verb);
  throw Stop{Crash::Kind::race,
             {static_cast<int>(now.thread), now.location},
             fmt::format("{} offset {} of shared memory {} by", verb,
                         user_offset(index << granule_bits_), conflict),
             Site{static_cast<int>(earlier.thread), earlier.location}};
}

inline void RaceDetector::read_cell(u32 index, Stamp now) {
  Cell& cell = cells_[index];
  if (cell.write.time >= block_synchronised_) {
    if (!cell.write.agreed && conflicts(cell.write, now)) {
      report(index, cell.write, now, "reads", "write");
    }
  } else if (cell.write.time < block_started_ && !unwritten_read) {
    unwritten_read = Stop{Crash::Kind::race,
                          {static_cast<int>(now.thread), now.location},
                          fmt::format("reads offset {} of shared memory, which is unwritten",
                                      user_offset(index << granule_bits_))};
  }
  const u32 difference = cell.read.thread ^ now.thread;
  const bool other_is_stale = cell.other_read.time < block_synchronised_;
  if (difference >= warp_size || (difference != 0 && other_is_stale)) {
    cell.other_read = cell.read;
  }
  cell.read = now;
}

void RaceDetector::read(const Access& access) {
  Mask lanes = access.place.lanes;
  if (access.place.is_uniform) {  // A cell remembers two readers.
    lanes = lane_bits[first_lane(lanes)] | std::bit_floor(lanes);
  }
  const u32 cells = std::max(access.bytes >> granule_bits_, 1U);
  Stamp now = stamp(access, 0);
  for (const int lane : Lanes{lanes}) {
    now.thread = access.warp * warp_size + lane;
    const u32 first = access.place.offsets[lane] >> granule_bits_;
    for (u32 index = first; index < first + cells; ++index) {
      read_cell(index, now);
    }
  }
}

void RaceDetector::write(const Access& access, int lane, const std::byte* value) {
  const Stamp now = stamp(access, lane);
  const u32 granule = 1U << granule_bits_;
  for (u32 done = 0; done < access.bytes; done += granule) {
    const u32 index = (access.place.offsets[lane] + done) >> granule_bits_;
    Cell& cell = cells_[index];
    const bool after_write = conflicts(cell.write, now);
    if (after_write || conflicts(cell.read, now) || conflicts(cell.other_read, now)) {
      const bool is_settled = cell.write.time >= block_started_ && cell.write.time != in_flight;
      if (is_settled && value != nullptr &&
          std::memcmp(access.place.at(lane) + done, value + done, granule) == 0) {
        cell.write.agreed |= after_write;
        continue;
      }
      if (after_write) {
        report(index, cell.write, now, "writes", "write");
      }
      report(index, conflicts(cell.read, now) ? cell.read : cell.other_read, now, "writes", "read");
    }
    // Storing the value that is there already changes nothing that a later read could see.
    const bool repeats = value != nullptr && cell.write.time >= block_started_ &&
                         std::memcmp(access.place.at(lane) + done, value + done, granule) == 0;
    cell.write = now;
    cell.write.agreed = repeats;
  }
}

void RaceDetector::start_copy(const Access& access) {
  copied_ = true;
  WarpState& warp = warps_[access.warp];
  for (const int lane : Lanes{access.place.lanes}) {
    const u32 first = access.place.offsets[lane] >> granule_bits_;
    for (u32 index = first; index < first + (access.bytes >> granule_bits_); ++index) {
      // Threads that are out of range often all copy to one spare place.
      if (cells_[index].write.time == in_flight) {
        cells_[index].write.time = block_started_ - 1;
      }
    }
    write(access, lane, nullptr);
    for (u32 index = first; index < first + (access.bytes >> granule_bits_); ++index) {
      cells_[index].write.time = in_flight;
    }
  }
  // More copies than cells can only repeat earlier ones; forgetting them bounds the memory.
  if (warp.copies.size() > cells_.size()) {
    await_copies(access.warp, all_lanes, 0);
    warp.copies.clear();
  }
  warp.copies.push_back(
      {access.place.offsets, warp.committed_groups, access.place.lanes, access.bytes});
}

void RaceDetector::commit_copies(int warp, Mask lanes) {
  for (const int lane : Lanes{lanes}) {
    ++warps_[warp].committed_groups[lane];
  }
}

void RaceDetector::await_copies(int warp, Mask lanes, u32 groups_left) {
  WarpState& state = warps_[warp];
  for (Copy& copy : state.copies) {
    for (const int lane : Lanes{copy.lanes & lanes}) {
      if (state.committed_groups[lane] - copy.groups[lane] <= groups_left) {
        continue;
      }
      copy.lanes &= ~lane_bits[lane];
      const u32 first = copy.offsets[lane] >> granule_bits_;
      for (u32 index = first; index < first + (copy.bytes >> granule_bits_); ++index) {
        Stamp& write = cells_[index].write;
        write.agreed |= write.thread != static_cast<u32>(warp * warp_size + lane);
        write.time = now_;
      }
    }
  }
  std::erase_if(state.copies, [](const Copy& copy) { return copy.lanes == 0; });
}

}  // namespace numoracle::device::emulator
