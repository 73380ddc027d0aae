cmake_minimum_required(VERSION 3.22)
project(numoracle VERSION 0.1.0 LANGUAGES CXX)

option(NUMORACLE_TESTS "Build the tests" ON)
option(NUMORACLE_UNITY "Compile each folder as one unit, which is faster from cold" ON)

include(scripts/cmake/Targets.cmake)

add_subdirectory(lib)
add_subdirectory(mutators)
add_subdirectory(apps/numoracle)
include(scripts/cmake/Install.cmake)
add_subdirectory(apps/python)

if(NUMORACLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
