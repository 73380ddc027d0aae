// The front end for Triton kernels that a Python function launches. The Python package's worker
// reads, builds and runs them.
#pragma once

#include "worker/front_end.hpp"

namespace numoracle::frontends {

const worker::FrontEnd& python_front_end();

}  // namespace numoracle::frontends
