# The soundness search spends most of its time here, so this is optimised, unlike the tests.
add_library(soundness_executor STATIC executor.cpp machine.cpp reductions.cpp)
numoracle_compile_by_folder(soundness_executor)
target_compile_options(soundness_executor PRIVATE -O2)
target_include_directories(soundness_executor PUBLIC .)
target_link_libraries(soundness_executor PUBLIC numoracle::oracle)
