find_package(Catch2 REQUIRED)

add_library(test_main STATIC main.cpp testing.cpp)
target_include_directories(test_main PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(test_main PUBLIC NUMORACLE_CATCH_VERSION=${Catch2_VERSION_MAJOR})
set_source_files_properties(testing.cpp PROPERTIES
  COMPILE_DEFINITIONS NUMORACLE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_main PUBLIC Catch2::Catch2 numoracle::support)

# Catch2 and the standard headers take longer to compile than most folders of tests do.
file(CONFIGURE OUTPUT headers.cpp CONTENT "")
add_executable(test_headers "${CMAKE_CURRENT_BINARY_DIR}/headers.cpp")
target_link_libraries(test_headers PRIVATE test_main)
target_precompile_headers(test_headers PRIVATE
  catch_versions.hpp <cmath> <filesystem> <functional> <map> <optional> <ranges> <set> <span>
  <variant> <fmt/core.h>)

# numoracle_test(NAME libraries...): one test program, test_NAME, of the sources in this folder.
function(numoracle_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  numoracle_compile_by_folder(test_${name})
  target_precompile_headers(test_${name} REUSE_FROM test_headers)
  target_link_libraries(test_${name} PRIVATE test_main ${ARGN})
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder "${suite}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
