// How far a run has got, on stderr: one changing line on a terminal, and plain lines elsewhere.
#pragma once

#include <chrono>
#include <mutex>
#include <string>

namespace numoracle::campaign {

class Progress {
 public:
  explicit Progress(std::size_t total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Several threads may call it at once.
  void advance(const std::string& subject);

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t total_;
  std::size_t done_ = 0;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
  std::mutex mutex_;
};

// Gives "42 s", "3 min 05 s" or "2 h 10 min".
std::string duration_text(double seconds);

}  // namespace numoracle::campaign
