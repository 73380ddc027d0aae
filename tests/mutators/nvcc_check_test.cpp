// The original is held against nvcc's build of the untouched file.
#include "compile/fidelity.hpp"
#include "fixture.hpp"
#include "support/files.hpp"

namespace numoracle::mutators {
namespace {

using compile::BuildRecipe;

bool has_nvcc() {
  const bool has = can_read_cuda() && !compile::toolkit().nvcc.empty();
  if (!has) {
    testing::skip("needs nvcc");
  }
  return has;
}

// The folder's name would do harm in a shell, and nvcc would cut it and the macro at the comma.
compile::Unit checked_unit(const TemporaryFolder& folder, std::string_view text) {
  const compile::AnalysisRequest request{.subject = "k",
                                         .source = folder / "a, $(b) `c`/k.cu",
                                         .defines = {"PAIR=1, 2"},
                                         .kernels = {"kernel"}};
  write_file(request.source, text);
  compile::Unit unit = analyse(request).unit;
  compile::Dependencies dependencies;
  unit.fidelity = compile::check_against_nvcc(unit, request, dependencies);
  return unit;
}

TEST_CASE("NVRTC serves where it builds what nvcc does, assertions and host code aside") {
  if (!has_nvcc()) {
    return;
  }
  const TemporaryFolder folder;
  const compile::Unit unit = checked_unit(folder, R"(#include <assert.h>
#include <stdio.h>
__global__ void kernel(float* y, int n) {
  assert(n > 0);
  printf(__FILE__);
  __shared__ float row[32];
  row[threadIdx.x] = y[2];
  y[3] = row[n];
  *y = pow(*y, 2) + fmax(y[1], 0) + sqrt(n) + max(PAIR);
}
int main(int count, char**) { assert(count == 1); kernel<<<1, 1>>>(nullptr, 1); })");
  CHECK(unit.fidelity.recipe == BuildRecipe::fastest);
  CHECK(compile::why_unchecked(unit, unit.fidelity.fingerprint).empty());
  CHECK_CONTAINS(compile::why_unchecked(unit, "another"), "other code");
}

TEST_CASE("nvcc takes over where NVRTC builds another program, even if the file is not whole") {
  if (!has_nvcc()) {
    return;
  }
  const TemporaryFolder folder;
  const compile::Unit unit = checked_unit(folder, R"(#include <torch/absent.h>
__device__ int width(long) { return 1001; }
__device__ int width(long long) { return 2002; }
__global__ void kernel(int* y) { *y = width(int64_t{}); })");
  CHECK(unit.fidelity.recipe == BuildRecipe::nvcc);
  CHECK_CONTAINS(unit.fidelity.unchecked, "nvcc needs torch/absent.h");
}

TEST_CASE("nothing is blanked where blanking builds another program") {
  if (!has_nvcc()) {
    return;
  }
  const TemporaryFolder folder;
  const compile::Unit unit = checked_unit(folder, R"(#include <stdio.h>
#include <type_traits>
struct Opener { FILE* operator()(int) const { return stdout; } };
__global__ void kernel(int* y) { *y = (std::is_invocable_v<Opener, int> ? 1000 : 2000) + 1; })");
  CHECK(unit.fidelity.recipe == BuildRecipe::whole);
  CHECK(unit.fidelity.unchecked.empty());
  const std::size_t one = unit.sources.at("k.cu").find("1; }");
  const std::vector<edit::Edit> edits = {{.replacements = {{"k.cu", one, one + 1, "7"}}}};
  CHECK_CONTAINS(compile::UnitBuilder().build(unit, edits).at(0).ptx, "1007");
}

}  // namespace
}  // namespace numoracle::mutators
