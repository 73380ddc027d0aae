// The entry point of every test program.
#define CATCH_CONFIG_RUNNER
#include <cstdio>

#include "testing.hpp"

#if NUMORACLE_CATCH_VERSION >= 3
#include <catch2/catch_session.hpp>
#endif

int main(int argc, char** argv) try {
  const int status = Catch::Session().run(argc, argv);
  std::printf("skipped test cases: %d\n", numoracle::testing::skipped());
  return status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
