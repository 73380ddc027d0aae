find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

numoracle_library(support
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(numoracle_support SYSTEM PRIVATE "${XXHASH_INCLUDE_DIR}")
target_compile_definitions(numoracle_support PRIVATE NUMORACLE_VERSION="${PROJECT_VERSION}")
set_source_files_properties(hash.cpp PROPERTIES COMPILE_OPTIONS -O3)
