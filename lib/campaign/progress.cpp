#include "campaign/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

namespace numoracle::campaign {
namespace {

using namespace std::chrono_literals;

constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

Progress::Progress(std::size_t total) : total_(total), on_terminal_(::isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (on_terminal_) {
    std::fputs(erase_line, stderr);
  }
}

void Progress::advance(const std::string& subject) {
  const std::scoped_lock lock(mutex_);
  ++done_;
  const Clock::time_point now = Clock::now();
  // A log gets fewer lines as the run grows long.
  const Clock::duration pause =
      on_terminal_ ? 100ms : std::max<Clock::duration>(2s, (now - start_) / 10);
  if (now - shown_ < pause && done_ < total_) {
    return;
  }
  shown_ = now;
  const double elapsed = std::chrono::duration<double>(now - start_).count();
  const double left = elapsed * static_cast<double>(total_ - done_) / static_cast<double>(done_);
  const std::string line = fmt::format("{}/{} builds ({}%), about {} left: {:.32}", done_, total_,
                                       100 * done_ / total_, duration_text(left), subject);
  std::fputs((on_terminal_ ? erase_line + line : line + "\n").c_str(), stderr);
}

std::string duration_text(double seconds) {
  const auto whole = std::llround(seconds);
  if (whole < 60) {
    return fmt::format("{} s", whole);
  }
  if (whole < 3600) {
    return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  }
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace numoracle::campaign
