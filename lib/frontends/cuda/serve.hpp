// The worker for CUDA subjects compiles edits, and runs builds on one device.
#pragma once

#include "worker/protocol.hpp"

namespace numoracle::frontends {

// Answers the parent's requests until it goes.
void serve_cuda(const worker::WorkerOptions& options);

}  // namespace numoracle::frontends
