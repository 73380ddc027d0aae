// Reads the definition.json of SOL-ExecBench and FlashInfer-Bench, and their workloads.
#pragma once

#include <set>
#include <string>

#include "config/files.hpp"

namespace numoracle::config {

struct Definition {
  json::Value request;  // It has the keys of the protocol's `trace` that say what to trace.
  std::set<std::string> axes;
};

// Writes into `kernel` the "arguments", "results", "values" and "shapes" that the definition in its
// "reference" implies.
Definition apply_definition(json::Value& kernel, ConfigFiles& files);

}  // namespace numoracle::config
