#define LOG2_E 1.44269504f
#define ROOT_TWO sqrtf(2.0f)

constexpr float kHalf = 0.5f;

__global__ void kernel(float* y, float x, int n) {
  y[0] = x * LOG2_E;
  y[1] = x * kHalf + 0.0f;
  y[2] = x / n;
  y[3] = x * ROOT_TWO;
}
