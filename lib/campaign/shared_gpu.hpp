// Lets the workers of all threads use one GPU, whether it takes them side by side, one at a time,
// or through MPS.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "device/device.hpp"
#include "worker/worker.hpp"

namespace numoracle::campaign {

// While a thread holds one of these, no other thread sends a request to the GPU.
struct GpuTurn {
  std::unique_lock<std::mutex> entrance;
  std::unique_lock<std::shared_mutex> alone;
};

class SharedGpu {
 public:
  explicit SharedGpu(const device::Description& gpu)
      : exclusive_(gpu.exclusive), under_mps_(gpu.under_mps) {}

  // On a GPU that takes one process at a time, this waits for a turn and leaves it in `turn`. The
  // caller keeps it for a whole task, since each change of turn starts a process.
  json::Value request(worker::Worker& process, const json::Value& message, GpuTurn& turn);

  // Stops the worker and forgets it. The caller must hold no turn.
  void retire(worker::Worker& process);

 private:
  std::optional<json::Value> request_beside_others(worker::Worker& process,
                                                   const json::Value& message);

  std::atomic<bool> exclusive_;
  bool under_mps_;
  // A thread that waits to be alone holds the entrance, so that later requests cannot starve it.
  std::mutex entrance_;
  std::shared_mutex requests_;
  std::set<worker::Worker*> workers_;  // The entrance guards them.
};

}  // namespace numoracle::campaign
