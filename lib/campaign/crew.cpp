#include "campaign/crew.hpp"

namespace numoracle::campaign {

worker::Worker& Crew::worker_for(const worker::WorkerCommand& command) {
  return workers_.try_emplace(command.words, command.words, memory_).first->second;
}

json::Value Crew::request(const worker::WorkerCommand& command, const json::Value& message) {
  return worker_for(command).request(message);
}

}  // namespace numoracle::campaign
