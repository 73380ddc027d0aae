// Run-time dispatch for inner loops, so that one binary is fast on every processor.
#pragma once

// Compiles a function once for each instruction set; the loader picks the best.
#if defined(__x86_64__) && !defined(__clang__)
#define NUMORACLE_VECTORISED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define NUMORACLE_VECTORISED
#endif
