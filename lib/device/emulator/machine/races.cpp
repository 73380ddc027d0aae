#include "device/emulator/machine/races.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace numoracle::device::emulator {
namespace {

constexpr u32 in_flight = UINT32_MAX;  // This is the time of a copy that no thread has waited for.
constexpr std::size_t max_pending_copies = 4096;  // This is the limit for each warp.
constexpr u32 location_limit = 1 << 20;

s64 user_offset(u32 address) {
  return s64{address} - reserved_shared_bytes;
}

// Most values differ in their first byte, which spares the call.
bool same_bytes(const std::byte* a, const std::byte* b, u32 count) {
  return a[0] == b[0] && std::memcmp(a, b, count) == 0;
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
  const u32 location = access.location < location_limit ? access.location : 0;
  return {now_, (access.warp * warp_size + lane) | (access.strong ? Stamp::strong_bit : 0) |
                    location << Stamp::location_shift};
}

inline bool RaceDetector::conflicts(Stamp earlier, Stamp now) const {
  if (earlier.time < block_synchronised_) {
    return false;
  }
  if (earlier.time == in_flight) {
    return true;
  }
  if (earlier.thread() == now.thread() || (earlier.fields & now.fields & Stamp::strong_bit) != 0) {
    return false;
  }
  const WarpState& theirs = warps_[earlier.thread() / warp_size];
  const WarpState& ours = warps_[now.thread() / warp_size];
  if (earlier.time < std::min(theirs.released, ours.acquired)) {
    return false;
  }
  return &theirs != &ours ||
         earlier.time >= std::min(ours.lane_synchronised[earlier.thread() % warp_size],
                                  ours.lane_synchronised[now.thread() % warp_size]);
}

void RaceDetector::report(u32 index, Stamp earlier, Stamp now, const char* verb,
                          const char* earlier_verb) const {
  const std::string conflict = earlier.time == in_flight
                                   ? "before the end of an asynchronous copy"
                                   : fmt::format("in a race with a {}", earlier_verb);
  throw Stop{Crash::Kind::race, now.site(),
             fmt::format("{} offset {} of shared memory {} by", verb,
                         user_offset(index << granule_bits_), conflict),
             earlier.site()};
}

// Checks a read of a cell that is unwritten, or was written since the last barrier.
void RaceDetector::check_read(u32 index, Stamp now) {
  const Stamp write = cells_[index].write;
  if ((write.fields & Stamp::agreed_bit) == 0 && conflicts(write, now)) {
    report(index, write, now, "reads", "write");
  }
  if (write.time < block_started_ && !unwritten_read) {
    unwritten_read = Stop{Crash::Kind::race, now.site(),
                          fmt::format("reads offset {} of shared memory, which is unwritten",
                                      user_offset(index << granule_bits_))};
  }
}

void RaceDetector::read(const Access& access) {
  Mask lanes = access.place.lanes;
  if (access.place.is_uniform) {  // A cell remembers two readers.
    lanes = lane_bits[first_lane(lanes)] | std::bit_floor(lanes);
  }
  const int granule_bits = granule_bits_;
  const u32 count = std::max(access.bytes >> granule_bits, 1U);
  const u32 started = block_started_;
  const u32 synchronised = block_synchronised_;
  const Stamp of_first_lane = stamp(access, 0);
  for (const int lane : Lanes{lanes}) {
    const Stamp now{of_first_lane.time, of_first_lane.fields + lane};
    const u32 first = access.place.offsets[lane] >> granule_bits;
    for (Cell& cell : std::span(cells_).subspan(first, count)) {
      if (cell.write.time < started || cell.write.time >= synchronised) {
        check_read(&cell - cells_.data(), now);
      }
      const u32 difference = cell.read.thread() ^ now.thread();
      if (cell.read.time >= synchronised &&
          difference >= (cell.other_read.time < synchronised ? 1 : warp_size)) {
        cell.other_read = cell.read;
      }
      cell.read = now;
    }
  }
}

void RaceDetector::write(const Access& access, int lane, const std::byte* value) {
  const Stamp now = stamp(access, lane);
  const u32 granule = 1U << granule_bits_;
  for (u32 done = 0; done < access.bytes; done += granule) {
    const u32 index = (access.place.offsets[lane] + done) >> granule_bits_;
    Cell& cell = cells_[index];
    // Storing the value that is there already changes nothing that a read could see.
    const bool repeats = value != nullptr && cell.write.time >= block_started_ &&
                         cell.write.time != in_flight &&
                         same_bytes(access.place.at(lane) + done, value + done, granule);
    const bool after_write = conflicts(cell.write, now);
    if (!after_write && !conflicts(cell.read, now) && !conflicts(cell.other_read, now)) {
      cell.write = {now.time, now.fields | (repeats ? Stamp::agreed_bit : 0)};
    } else if (repeats) {
      cell.write.fields |= after_write ? Stamp::agreed_bit : 0;
    } else if (after_write) {
      report(index, cell.write, now, "writes", "write");
    } else {
      report(index, conflicts(cell.read, now) ? cell.read : cell.other_read, now, "writes", "read");
    }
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
  // A kernel that never waits must not fill the memory, so its oldest copy is taken as done.
  if (warp.copies.size() == max_pending_copies) {
    finish_copy(warp.copies.front(), access.warp, all_lanes);
    warp.copies.pop_front();
  }
  warp.copies.push_back(
      {access.place.offsets, warp.committed_groups, access.place.lanes, access.bytes});
}

void RaceDetector::commit_copies(int warp, Mask lanes) {
  for (const int lane : Lanes{lanes}) {
    ++warps_[warp].committed_groups[lane];
  }
}

void RaceDetector::finish_copy(Copy& copy, int warp, Mask lanes) {
  for (const int lane : Lanes{copy.lanes & lanes}) {
    const u32 first = copy.offsets[lane] >> granule_bits_;
    for (Cell& cell : std::span(cells_).subspan(first, copy.bytes >> granule_bits_)) {
      const bool is_own = cell.write.thread() == static_cast<u32>(warp * warp_size + lane);
      cell.write = {now_, cell.write.fields | (is_own ? 0 : Stamp::agreed_bit)};
    }
  }
  copy.lanes &= ~lanes;
}

void RaceDetector::await_copies(int warp, Mask lanes, u32 groups_left) {
  WarpState& state = warps_[warp];
  for (Copy& copy : state.copies) {
    Mask due = 0;
    for (const int lane : Lanes{lanes}) {
      due |= state.committed_groups[lane] - copy.groups[lane] > groups_left ? lane_bits[lane] : 0;
    }
    finish_copy(copy, warp, due);
  }
  std::erase_if(state.copies, [](const Copy& copy) { return copy.lanes == 0; });
}

}  // namespace numoracle::device::emulator
