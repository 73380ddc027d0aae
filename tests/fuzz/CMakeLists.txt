# Every build compiles the targets, so that they keep up with the libraries. scripts/fuzz links
# and runs them.
foreach(name tensor_file reference)
  add_library(fuzz_${name}_objects OBJECT ${name}.cpp)
  target_link_libraries(fuzz_${name}_objects PUBLIC numoracle::tensor)
  if(NUMORACLE_FUZZ)
    add_executable(fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_objects)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endif()
endforeach()
target_link_libraries(fuzz_reference_objects PUBLIC numoracle::reference)
