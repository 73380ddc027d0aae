#define TWICE(x) ((x) + (x))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define EPSILON (1.0f / 65536)
#define DEFINE_CUBE(name)                 \
  __device__ float name##_cube(float x) { \
    return x * x * x;                     \
  }

DEFINE_CUBE(plain)

__device__ float only_a_constant(float x) {
  return x + EPSILON;
}

__device__ float unreadable(float x) {
#ifdef __clang__
  x = known_only_to_nvcc(x);
#endif
  return x;
}

__global__ void macros(float* y, float a, float b) {
  y[0] = TWICE(a * b);
  y[1] = LARGER(a, EPSILON);
  y[2] = plain_cube(a) + only_a_constant(b) + unreadable(a);
}
