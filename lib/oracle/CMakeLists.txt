numoracle_library(oracle HOT PUBLIC numoracle::calculus numoracle::evaluate)
numoracle_embed(numoracle_oracle embedded_profiles profiles)
target_compile_options(numoracle_oracle PRIVATE -fopenmp-simd)

# The bound on the oracle's own products holds with or without fused multiply-adds.
set_source_files_properties(rules/gemm.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
