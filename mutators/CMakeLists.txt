numoracle_library(mutators PUBLIC numoracle::compile numoracle::reference)
numoracle_embed(numoracle_mutators mutator_headers prelude)
target_include_directories(numoracle_mutators PUBLIC "${PROJECT_SOURCE_DIR}")

# Only the headers are needed here, those of version 19 or later: the library is loaded at run time.
file(GLOB llvm_folders /usr/lib/llvm-19 /usr/lib/llvm-[2-9][0-9] /usr/lib64/llvm[1-9][0-9])
list(REVERSE llvm_folders)
find_path(LIBCLANG_INCLUDE_DIR clang-c/Index.h
  HINTS $ENV{CONDA_PREFIX} ${llvm_folders} PATH_SUFFIXES include)
if(EXISTS "${LIBCLANG_INCLUDE_DIR}/clang-c/Index.h")
  file(STRINGS "${LIBCLANG_INCLUDE_DIR}/clang-c/Index.h" recent_enough
    REGEX "clang_getCursorBinaryOperatorKind")
endif()

get_target_property(sources numoracle_mutators SOURCES)
if(recent_enough)
  list(FILTER sources EXCLUDE REGEX "/without_clang\\.cpp$")
  target_include_directories(numoracle_mutators SYSTEM PRIVATE "${LIBCLANG_INCLUDE_DIR}")
  set_source_files_properties(clang/library.cpp PROPERTIES
    COMPILE_DEFINITIONS NUMORACLE_LIBCLANG_FOLDER="${LIBCLANG_INCLUDE_DIR}/../lib")
else()
  message(STATUS "No headers of libclang 19 or later: this build will not read CUDA source")
  unset(LIBCLANG_INCLUDE_DIR CACHE)
  list(FILTER sources EXCLUDE REGEX "/mutators/clang/[a-z_]+\\.cpp$")
endif()
set_target_properties(numoracle_mutators PROPERTIES SOURCES "${sources}")
