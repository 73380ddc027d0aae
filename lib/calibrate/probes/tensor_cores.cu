// One dot product for each block, through one tensor-core instruction. Every row of A and every
// column of B is the same, so only the order along K matters. In every format K spans 32 bytes.
#include <cstdint>

struct Trial {
  uint32_t a[8];
  uint32_t b[8];
  float c;
};

#define MMA(name, shape_and_types)                                                                 \
  __global__ void name(float* results, const Trial* trials) {                                      \
    const Trial& trial = trials[blockIdx.x];                                                       \
    const int word = threadIdx.x % 4;                                                              \
    float d[4] = {trial.c, trial.c, trial.c, trial.c};                                             \
    asm("mma.sync.aligned." shape_and_types                                                        \
        " {%0, %1, %2, %3}, {%4, %4, %5, %5}, {%6, %7}, {%0, %1, %2, %3};"                         \
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                           \
        : "r"(trial.a[word]), "r"(trial.a[word + 4]), "r"(trial.b[word]), "r"(trial.b[word + 4])); \
    if (threadIdx.x == 0)                                                                          \
      results[blockIdx.x] = d[0];                                                                  \
  }

// B comes from shared memory, as two tiles of 8 columns by 16 bytes. Returns their descriptor: the
// address, and twice the distance between tiles, in units of 16 bytes.
__device__ uint64_t share_b(const Trial& trial) {
  __shared__ alignas(128) uint32_t tiles[64];
  if (threadIdx.x < 64) {
    tiles[threadIdx.x] = trial.b[threadIdx.x / 32 * 4 + threadIdx.x % 4];
  }
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  const uint64_t address = __cvta_generic_to_shared(tiles);
  return (address & 0x3FFFF) >> 4 | uint64_t{8} << 16 | uint64_t{8} << 32;
}

#define WGMMA(name, shape_and_types, transposition)                      \
  __global__ void name(float* results, const Trial* trials) {            \
    const Trial& trial = trials[blockIdx.x];                             \
    const int word = threadIdx.x % 4;                                    \
    const uint64_t b = share_b(trial);                                   \
    float d[4] = {trial.c, trial.c, trial.c, trial.c};                   \
    asm volatile(                                                        \
        "wgmma.fence.sync.aligned;\n"                                    \
        "wgmma.mma_async.sync.aligned." shape_and_types                  \
        " {%0, %1, %2, %3}, {%4, %4, %5, %5}, %6, 1, 1, 1" transposition \
        ";\n"                                                            \
        "wgmma.commit_group.sync.aligned;\n"                             \
        "wgmma.wait_group.sync.aligned 0;"                               \
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                 \
        : "r"(trial.a[word]), "r"(trial.a[word + 4]), "l"(b)             \
        : "memory");                                                     \
    if (threadIdx.x == 0)                                                \
      results[blockIdx.x] = d[0];                                        \
  }

MMA(mma_f16, "m16n8k16.row.col.f32.f16.f16.f32")
MMA(mma_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(mma_tf32, "m16n8k8.row.col.f32.tf32.tf32.f32")

#if __CUDA_ARCH__ >= 890
MMA(mma_e4m3, "m16n8k32.row.col.f32.e4m3.e4m3.f32")
MMA(mma_e5m2, "m16n8k32.row.col.f32.e5m2.e5m2.f32")
#endif

#if __CUDA_ARCH__ == 900
WGMMA(wgmma_f16, "m64n8k16.f32.f16.f16", ", 0")
WGMMA(wgmma_bf16, "m64n8k16.f32.bf16.bf16", ", 0")
WGMMA(wgmma_tf32, "m64n8k8.f32.tf32.tf32", "")
WGMMA(wgmma_e4m3, "m64n8k32.f32.e4m3.e4m3", "")
WGMMA(wgmma_e5m2, "m64n8k32.f32.e5m2.e5m2", "")
#endif
