#ifndef HOST_HELPERS_CUH
#define HOST_HELPERS_CUH

#include <a_library_that_is_not_installed.h>

#include <string>

#define CHECK(call) report(call, __FILE__, __LINE__)
#define DEVICE_INLINE __device__ __forceinline__

inline void report(cudaError_t error, const std::string& file, int line) {
  missing::log(file, line, error);
}

template <typename T>
struct Scaled {
  T value;

  DEVICE_INLINE T by(T factor) const;
  std::string describe() const { return std::to_string(value); }
};

template <typename T>
DEVICE_INLINE T Scaled<T>::by(T factor) const {
  return value * factor;
}

template <int kMode>
DEVICE_INLINE float only_when_negated(float value) {
  return -value;
}

#endif
