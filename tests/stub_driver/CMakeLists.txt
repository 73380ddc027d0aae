# It has the soname libcuda.so.1, so a process that has loaded it finds no other driver.
add_library(stub_driver SHARED driver.cpp)
set_target_properties(stub_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default)
