numoracle_library(noise HOT PUBLIC numoracle::oracle)
target_compile_options(numoracle_noise PRIVATE -fopenmp-simd)
