#include "campaign/shared_gpu.hpp"

#include "support/log.hpp"

namespace numoracle::campaign {

// Gives nothing if the request must be made again with no other worker on the GPU.
std::optional<json::Value> SharedGpu::request_beside_others(worker::Worker& process,
                                                            const json::Value& message) {
  std::unique_lock entrance(entrance_);
  if (exclusive_) {
    return std::nullopt;
  }
  workers_.insert(&process);
  const std::shared_lock beside_others(requests_);
  entrance.unlock();
  try {
    json::Value reply = process.request(message);
    // MPS reports one client's fault to them all, so only a crash that repeats alone is a result.
    if (!under_mps_ || worker::is_usable(reply)) {
      return reply;
    }
  } catch (const worker::GpuTaken&) {
    if (!exclusive_.exchange(true)) {
      log::info("the GPU takes no further process, so the workers take turns on it");
    }
  } catch (const EnvironmentError&) {
    if (!under_mps_) {
      throw;
    }
  }
  process.stop();
  return std::nullopt;
}

json::Value SharedGpu::request(worker::Worker& process, const json::Value& message, GpuTurn& turn) {
  GpuTurn single_request;
  if (!turn.alone) {
    if (std::optional<json::Value> reply = request_beside_others(process, message)) {
      return std::move(*reply);
    }
    GpuTurn& taken = exclusive_ ? turn : single_request;
    taken.entrance = std::unique_lock(entrance_);
    taken.alone = std::unique_lock(requests_);
  }
  workers_.insert(&process);
  for (worker::Worker* other : workers_) {
    if (other != &process) {
      other->stop();
    }
  }
  return process.request(message);
}

void SharedGpu::retire(worker::Worker& process) {
  const std::scoped_lock entrance(entrance_);
  process.stop();
  workers_.erase(&process);
}

}  // namespace numoracle::campaign
