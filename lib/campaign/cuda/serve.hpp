// The worker for CUDA subjects: it compiles edits, and runs builds on one device.
#pragma once

#include "campaign/workers/protocol.hpp"

namespace numoracle::campaign {

// Answers the parent's requests until it goes.
void serve_cuda(const WorkerOptions& options);

}  // namespace numoracle::campaign
