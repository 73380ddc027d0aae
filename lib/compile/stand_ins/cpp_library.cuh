// <type_traits>, <limits> and <utility> for NVRTC, from libcu++.
#ifndef NUMORACLE_STAND_IN_CPP_LIBRARY
#define NUMORACLE_STAND_IN_CPP_LIBRARY

#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace std {

using namespace ::cuda::std;

// A class of its own, so that it can be specialised as std::numeric_limits.
template <typename Number>
class numeric_limits : public ::cuda::std::numeric_limits<Number> {};

}  // namespace std

#endif
