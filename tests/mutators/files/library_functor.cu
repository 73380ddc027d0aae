// The project's functor is called only from inside a library's template.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

struct Larger {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

__global__ void largest(float* y) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  *y = cg::reduce(warp, y[threadIdx.x], Larger());
}
