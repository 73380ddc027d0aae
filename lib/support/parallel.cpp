#include "support/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace numoracle {
namespace {

std::atomic<int> chosen_threads = 0;
thread_local bool inside_loop = false;

int available_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) {
    return CPU_COUNT(&cores);
  }
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace

int thread_count() {
  static const int cores = available_cores();
  const int chosen = chosen_threads;
  return chosen > 0 ? chosen : cores;
}

void set_thread_count(int threads) {
  chosen_threads = threads;
}

void parallel_for(std::size_t count, const std::function<void(std::size_t, int)>& body) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  const int threads =
      inside_loop ? 1 : static_cast<int>(std::min<std::size_t>(thread_count(), count));
  const auto work = [&](int thread) {
    const bool was_inside = std::exchange(inside_loop, inside_loop || threads > 1);
    try {
      for (std::size_t index = next++; index < count; index = next++) {
        body(index, thread);
      }
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (!failure) {
        failure = std::current_exception();
      }
    }
    inside_loop = was_inside;
  };
  {
    // Threads live for one loop, which keeps the library safe in a process that forks.
    std::vector<std::jthread> others;
    for (int thread = 1; thread < threads; ++thread) {
      others.emplace_back(work, thread);
    }
    work(0);
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace numoracle
