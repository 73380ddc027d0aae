// clang-format off
#include "nested_macros.cuh"

// Written out one level at a time, this pastes the macro's name and not its value.
#define PASTE_NOW(a, b) a##b * a##b
#define PASTE(a, b) PASTE_NOW(a, b)
#define WHICH 1

__global__ void nested(float* y, float x) {
  y[0] = squared_twice(x);
}

__global__ void pasted(float* y, float x1, float xWHICH) {
  y[0] = PASTE(x, WHICH);
}
