// This is the front end for CUDA C++. libclang reads it in this process, and `numoracle worker`
// builds and runs it.
#pragma once

#include "worker/front_end.hpp"

namespace numoracle::frontends {

const worker::FrontEnd& cuda_front_end();

}  // namespace numoracle::frontends
