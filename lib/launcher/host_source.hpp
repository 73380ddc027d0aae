// Holds all that is needed to build the host code of a call, on any machine with nvcc.
#pragma once

#include <string>
#include <vector>

#include "compile/analysis.hpp"
#include "support/files.hpp"

namespace numoracle::launcher {

// No path here is absolute, so that two checkouts of one project give the same.
struct HostSource {
  edit::Sources files;  // These are all that nvcc read but the system's and the toolkit's headers.
  std::vector<std::string> include_folders;
  std::string text;  // It includes the user's file, and then makes the call.
};

// Asks nvcc what the request's source includes. Throws InputError if a header is missing.
HostSource gather_host_source(const compile::AnalysisRequest& request,
                              compile::Dependencies& dependencies);

// Writes the files under `folder`, where `text` looks for them. Gives the include folders there.
std::vector<std::string> unpack(const HostSource& source, const TemporaryFolder& folder);

json::Value to_json(const HostSource& source);
HostSource host_source_from_json(const json::Value& value);

}  // namespace numoracle::launcher
