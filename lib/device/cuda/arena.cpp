#include "device/cuda/arena.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace numoracle::device::cuda {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t least_guard_bytes = 2 << 10;
constexpr std::size_t most_guard_bytes = 16 << 10;

std::size_t aligned(std::size_t bytes) {
  return (bytes + alignment - 1) / alignment * alignment;
}

// The halves 0xFFF1 to 0xFFFE make a NaN in every float format of 16 bits or more, so a stray read
// shows in the output. Each buffer has its own, so a copy from one band to another shows too.
std::span<const std::byte> guard(std::size_t buffer, std::size_t begin, std::size_t end) {
  constexpr std::size_t patterns = 14;
  static const auto bands = [] {
    std::array<std::vector<std::byte>, patterns> all;
    for (std::size_t pattern = 0; pattern < patterns; ++pattern) {
      all[pattern].assign(most_guard_bytes + alignment, std::byte{0xFF});
      for (std::size_t at = 0; at < all[pattern].size(); at += 2) {
        all[pattern][at] = static_cast<std::byte>(0xF1 + pattern);
      }
    }
    return all;
  }();
  return std::span(bands[buffer % patterns]).subspan(begin % 2, end - begin);
}

std::optional<std::size_t> first_change(std::span<const std::byte> expected,
                                        const std::byte* found) {
  if (expected.empty() || std::memcmp(expected.data(), found, expected.size()) == 0) {
    return std::nullopt;
  }
  return std::mismatch(expected.begin(), expected.end(), found).first - expected.begin();
}

Crash stray_write(const Buffer& buffer, std::int64_t byte, std::string_view where) {
  return {Crash::Kind::fault, fmt::format("a write {} '{}', at byte {} of {}", where, buffer.name,
                                          byte, buffer.bytes.size())};
}

}  // namespace

Arena::Arena(std::span<const Job> jobs, std::size_t wanted_bytes) {
  for (const Job& job : jobs) {
    const std::size_t before = size_;
    Placement placement = place(job);
    if (size_ > wanted_bytes && !placements_.empty()) {
      size_ = before;
      break;
    }
    placements_.push_back(std::move(placement));
  }
  jobs_ = jobs.first(placements_.size());
}

Arena::Placement Arena::place(const Job& job) {
  Placement placement;
  for (const Buffer& buffer : job.buffers) {
    const std::size_t bytes = buffer.bytes.size();
    const std::size_t data = size_ + least_guard_bytes;
    const std::size_t trailing = std::clamp(bytes, least_guard_bytes, most_guard_bytes);
    placement.buffers.push_back({size_, data, aligned(data + bytes + trailing)});
    size_ = placement.buffers.back().end;
  }
  for (const auto& step : job.steps) {
    placement.fills.push_back(size_);
    if (const auto* fill = std::get_if<Fill>(&step)) {
      size_ += aligned(job.buffers.at(fill->buffer).bytes.size());
    }
  }
  return placement;
}

std::size_t Arena::buffer_offset(std::size_t job, std::size_t buffer) const {
  return placements_.at(job).buffers.at(buffer).data;
}

std::size_t Arena::fill_offset(std::size_t job, std::size_t step) const {
  return placements_.at(job).fills.at(step);
}

void Arena::pack(std::byte* image) const {
  for (std::size_t index = 0; index < jobs_.size(); ++index) {
    const Job& job = jobs_[index];
    for (std::size_t buffer = 0; buffer < job.buffers.size(); ++buffer) {
      const Slot& slot = placements_[index].buffers[buffer];
      const std::span<const std::byte> bytes = job.buffers[buffer].bytes;
      const std::size_t after = slot.data + bytes.size();
      std::ranges::copy(guard(buffer, slot.begin, slot.data), image + slot.begin);
      std::ranges::copy(bytes, image + slot.data);
      std::ranges::copy(guard(buffer, after, slot.end), image + after);
    }
    for (std::size_t step = 0; step < job.steps.size(); ++step) {
      if (const auto* fill = std::get_if<Fill>(&job.steps[step])) {
        std::byte* filled = image + fill_offset(index, step);
        for (std::size_t at = 0; at < job.buffers[fill->buffer].bytes.size(); ++at) {
          filled[at] = fill->pattern[at % fill->pattern.size()];
        }
      }
    }
  }
}

std::optional<Crash> Arena::unpack(const std::byte* image) const {
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    for (std::size_t index = 0; index < jobs_[job].buffers.size(); ++index) {
      const Buffer& buffer = jobs_[job].buffers[index];
      const Slot& slot = placements_[job].buffers[index];
      const std::size_t after = slot.data + buffer.bytes.size();
      if (const auto at = first_change(guard(index, slot.begin, slot.data), image + slot.begin)) {
        return stray_write(buffer, static_cast<std::int64_t>(*at - least_guard_bytes), "before");
      }
      if (const auto at = first_change(guard(index, after, slot.end), image + after)) {
        return stray_write(buffer, static_cast<std::int64_t>(buffer.bytes.size() + *at), "past");
      }
      if (buffer.writable) {
        std::copy(image + slot.data, image + after, buffer.bytes.begin());
      } else if (const auto at = first_change(buffer.bytes, image + slot.data)) {
        return stray_write(buffer, static_cast<std::int64_t>(*at), "to the input");
      }
    }
  }
  return std::nullopt;
}

}  // namespace numoracle::device::cuda
