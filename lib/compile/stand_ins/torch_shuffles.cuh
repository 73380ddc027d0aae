// Stands in for PyTorch's shuffles. Files that do not include them often define their own.
#ifndef NUMORACLE_STAND_IN_TORCH_SHUFFLES
#define NUMORACLE_STAND_IN_TORCH_SHUFFLES

#include <torch/all.h>

#define NUMORACLE_SHUFFLE(name, shuffle)                                                \
  template <typename Scalar>                                                            \
  __device__ Scalar name(Scalar value, int lane, int width = 32, unsigned mask = ~0U) { \
    if constexpr (std::is_class<Scalar>::value) {                                       \
      return Scalar(shuffle(mask, static_cast<float>(value), lane, width));             \
    } else {                                                                            \
      return shuffle(mask, value, lane, width);                                         \
    }                                                                                   \
  }
NUMORACLE_SHUFFLE(WARP_SHFL, __shfl_sync)
NUMORACLE_SHUFFLE(WARP_SHFL_XOR, __shfl_xor_sync)
NUMORACLE_SHUFFLE(WARP_SHFL_UP, __shfl_up_sync)
NUMORACLE_SHUFFLE(WARP_SHFL_DOWN, __shfl_down_sync)

#endif
