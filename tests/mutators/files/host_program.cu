// A whole program: the kernel, others that do not compile under NVRTC, host code and main.
#include <cublas_v2.h>  // The only way that __half arrives.
#include <stdio.h>

#include <iostream>
#include <string>
#include <vector>

#include "../files/host_helpers.cuh"
#include "host_helpers.cuh"  // One file under two names.

using namespace std;

static const string title = "scale";
cublasHandle_t handle;

enum Mode { kPlain, kNegated };

typedef struct {
  float gain;
  int counts[2];
} __attribute__((aligned(8))) Settings;

namespace {

__constant__ float offsets[2] = {
#include "offsets.inc"
};

template <int kMode>
static __global__ void __launch_bounds__(128)
    scale(__half* y, const float* x, Settings settings, float2 shift, const float* bias = nullptr,
          int count = 7) {
  const Scaled<float> scaled{__ldcs(x + threadIdx.x)};
  if constexpr (kMode == kNegated) {
    y[threadIdx.x] = __float2half(only_when_negated<kMode>(scaled.value));
  } else {
    y[min(threadIdx.x, count)] = __float2half(scaled.by(settings.gain) + offsets[1] + shift.x);
  }
}

}  // namespace

__global__ void other_kernel(float* y) {
  y[0] = function_that_nobody_declared(y[0]);
}

template <typename T>
__global__ void other_template(T* y) {}
template __global__ void other_template<float>(float* y);

extern "C" void launch(__half* y, const float* x) {
#ifdef VERBOSE
  cout << title << endl;
#endif
  scale<kPlain><<<1, 128>>>(y, x, Settings{}, {});
  CHECK(cudaGetLastError());
}

int main() {
  vector<float> values(128);
  cout << Scaled<float>{values[0]}.describe() << endl;
}
