// <array> and <tuple> for NVRTC, from libcu++.
#include <cuda/std/array>
#include <cuda/std/tuple>
#include <type_traits>
