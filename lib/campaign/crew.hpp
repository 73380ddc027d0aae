// The worker processes of one thread, which serve one implementation after another.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "campaign/host.hpp"
#include "campaign/timings.hpp"
#include "worker/worker.hpp"

namespace numoracle::campaign {

class Crew {
 public:
  // Crews take the host's GPUs in turn.
  Crew(const Host& host, int index, Timings& timings);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  const worker::WorkerOptions& options() const { return options_; }
  worker::SharedMemory& memory() { return memory_; }
  Timings& timings() const { return timings_; }

  // There is one worker for each command, which starts with its first request.
  worker::Worker& worker_for(const worker::WorkerCommand& command);

  json::Value request(const worker::WorkerCommand& command, const json::Value& message);

  // Lets another crew have a GPU that takes one process at a time.
  void end_turn() { turn_ = {}; }

 private:
  worker::WorkerOptions options_;
  Timings& timings_;
  SharedGpu* gpu_ = nullptr;
  GpuTurn turn_;
  worker::SharedMemory memory_;
  std::map<std::vector<std::string>, worker::Worker> workers_;
};

}  // namespace numoracle::campaign
