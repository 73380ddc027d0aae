// What both sides of the worker protocol must spell alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "device/device.hpp"
#include "support/json.hpp"

namespace numoracle::worker {

struct WorkerOptions {
  std::optional<int> gpu;  // Absent: the emulator.
  int architecture = 90;   // The emulator's.
  double timeout_seconds = 10;
};

enum class Language { cuda, python };

std::vector<std::string> worker_command(Language language, const WorkerOptions& options);

// The tensors that cross the shared memory: the inputs that are not scalars, then the outputs.
std::vector<const ir::Port*> shared_ports(const ir::Program& program);

// The "shapes" of a request.
json::Array describe_shapes(const config::SubjectConfig& subject,
                            const config::Implementation& implementation);

// The reply to `run`.
json::Value to_json(const device::Outcome& outcome);
device::Outcome outcome_from_json(const json::Value& reply);

// "hang: ..."
std::string to_string(const device::Crash& crash);

}  // namespace numoracle::worker
