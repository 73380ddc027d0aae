// clang-format off
#define SQUARE(x) ((x) * (x))
#define ACCUMULATE(total, ...)    \
  do {                            \
    total += SQUARE(__VA_ARGS__); \
  } while (false)

__device__ inline float squared_twice(float x) {
  float total = 0;
  ACCUMULATE(total,
             x);
  return total + SQUARE(x - 1);
}
