// Where the time of a run went. Each figure is summed over the threads.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "support/json.hpp"

namespace numoracle::campaign {

struct Timings {
  // These are in seconds.
  std::atomic<double> preparing = 0;
  std::atomic<double> compiling = 0;
  std::atomic<double> screening = 0;
  std::atomic<double> running = 0;
  std::atomic<double> judging = 0;
  std::atomic<double> explaining = 0;
  // These cover the emulator's runs that did not crash, with the parsing of their PTX.
  std::atomic<double> emulator_seconds = 0;
  std::atomic<std::uint64_t> emulator_instructions = 0;

  json::Value to_json() const {
    const json::Object seconds{{"preparing", preparing.load()}, {"compiling", compiling.load()},
                               {"screening", screening.load()}, {"running", running.load()},
                               {"judging", judging.load()},     {"explaining", explaining.load()}};
    return json::Object{{"thread_seconds", seconds},
                        {"emulator_seconds", emulator_seconds.load()},
                        {"emulator_instructions", emulator_instructions.load()}};
  }
};

// Adds the time until its destruction to a total.
class Stopwatch {
 public:
  explicit Stopwatch(std::atomic<double>& total) : total_(total) {}
  ~Stopwatch() { total_ += std::chrono::duration<double>(Clock::now() - start_).count(); }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<double>& total_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace numoracle::campaign
