#include "compile/unit_builder.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "compile/batch.hpp"
#include "compile/directives.hpp"
#include "compile/toolkit.hpp"
#include "testing.hpp"

namespace numoracle::compile {
namespace {

UnitBuilder& builder() {
  static UnitBuilder shared;
  return shared;
}

// The main file is "k.cu". A quoted #include of another of the sources is a project header.
Unit unit_of(const edit::Sources& sources, std::vector<std::string> kernels = {"k"}) {
  Unit unit{.main_file = "k.cu", .sources = sources, .kernels = std::move(kernels)};
  for (const auto& [file, text] : sources) {
    for (const Directive& directive : find_directives(text)) {
      for (const auto& [header, unused] : sources) {
        if (directive.name == "include" && directive.word == '"' + header + '"') {
          unit.inclusions.push_back({file, directive.begin, directive.end, header});
        }
      }
    }
  }
  return unit;
}

edit::Edit replacing(const Unit& unit, const std::string& from, const std::string& to,
                     const std::string& file = "k.cu") {
  const std::size_t begin = unit.sources.at(file).find(from);
  REQUIRE(begin != std::string::npos);
  return {.role = edit::Role::mutant, .replacements = {{file, begin, begin + from.size(), to}}};
}

Build original_of(const Unit& unit) {
  return builder().build(unit, std::vector<edit::Edit>(1)).front();
}

// As a namespace's name is part of a mangled one.
bool was_batched(const Build& build) {
  return build.compiled && build.entries.front().find("numoracle_copy") != std::string::npos;
}

Unit scaling_unit() {
  return unit_of({{"k.cu", R"(#include <cuda_bf16.h>
#include "hélper.cuh"
#include "hélper.cuh"
__constant__ float table[2] = {1.5f, 2.5f};
template <typename T>
static __global__ void k(T* y, const float* x) {
  __shared__ float row[WIDTH];
  row[threadIdx.x] = x[threadIdx.x] * table[threadIdx.x % 2] + 1.0f;
  __syncthreads();
  assert(x != nullptr);
  y[threadIdx.x] = T(halve(row[0]));
})"},
                  {"hélper.cuh", R"(#ifndef HELPER
#define HELPER
#include <cstdint>
#define WIDTH 32
__device__ __noinline__ float halve(float x) { return x * 0.5f; }
#endif)"}},
                 {"k<__nv_bfloat16>"});
}

TEST_CASE("a fingerprint follows code, called functions and data, and nothing else") {
  const Unit unit = scaling_unit();
  const std::vector<edit::Edit> edits = {{},
                                         replacing(unit, "row[0]", "row[1 - 1]"),
                                         replacing(unit, "row[0]", "row[1]"),
                                         replacing(unit, "2.5f", "3.5f"),
                                         replacing(unit, "0.5f", "0.25f", "hélper.cuh"),
                                         replacing(unit, "32", "64", "hélper.cuh"),
                                         {.flags = {"-fmad=false"}},
                                         replacing(unit, "row[0]", "row[3 - 2]")};
  const std::vector<Build> builds = builder().build(unit, edits);
  std::set<std::string> distinct;
  for (const Build& build : builds) {
    INFO(build.log);
    REQUIRE(build.compiled);
    distinct.insert(build.fingerprint);
  }
  CHECK(was_batched(builds[1]));
  CHECK(builds[1].fingerprint == builds[0].fingerprint);
  CHECK(builds[7].fingerprint == builds[2].fingerprint);
  CHECK(distinct.size() == 6);

  for (std::size_t i = 1; i < edits.size(); ++i) {
    const Build alone = builder().build(unit, std::span(edits).subspan(i, 1)).front();
    CHECK(alone.fingerprint == builds[i].fingerprint);
  }
}

TEST_CASE("each build is a module of its own, and the original's names the user's files") {
  const Unit unit = scaling_unit();
  const std::vector<edit::Edit> edits = {
      {}, replacing(unit, "1.0f", "2.0f"), replacing(unit, "1.0f", "3.0f")};
  const std::vector<Build> builds = builder().build(unit, edits);
  CHECK_CONTAINS(builds[0].ptx, "\"k.cu\"");
  CHECK_CONTAINS(builds[0].ptx, "\"hélper.cuh\"");
  CHECK_CONTAINS(builds[0].ptx, ".loc\t1 8 ");
  const std::string& ptx = builds[1].ptx;
  CHECK(ptx.starts_with(".version"));
  CHECK_CONTAINS(ptx, ".entry " + builds[1].entries.at(0));
  CHECK(ptx.find(".entry") == ptx.rfind(".entry"));
  CHECK_CONTAINS(ptx, "table");
  CHECK_CONTAINS(ptx, "0f3F000000");
}

TEST_CASE("an edit that does not compile fails alone, at the user's file and line") {
  const Unit unit = scaling_unit();
  const std::vector<edit::Edit> edits = {
      replacing(unit, "1.0f", "missing"),          replacing(unit, "1.0f", "4.0f"),
      replacing(unit, "__syncthreads();", "{"),    replacing(unit, "1.0f", "5.0f"),
      replacing(unit, "0.5f", "&x", "hélper.cuh"), replacing(unit, "1.0f", "6.0f")};
  const std::vector<Build> builds = builder().build(unit, edits);
  for (std::size_t i = 0; i < edits.size(); ++i) {
    CHECK(builds[i].compiled == (i % 2 == 1));
  }
  CHECK_CONTAINS(builds[0].log, "k.cu:8: error: identifier \"missing\" is undefined");
  CHECK_CONTAINS(builds[4].log, "hélper.cuh:5: error");
}

TEST_CASE("an original that does not compile says why") {
  CHECK_CONTAINS(original_of(unit_of({{"k.cu", "\n__global__ void k() { y = 1; }"}})).log,
                 "k.cu:2: error");
  CHECK_CONTAINS(original_of(unit_of({{"k.cu", "__device__ void k() {}"}})).log,
                 "'k' is not a __global__ function");
}

TEST_CASE("a namespace never changes which overload a mutant calls") {
  const Unit unit = unit_of({{"k.cu", R"(
__device__ int floor(int x) { return x; }
__global__ void k(float* y) { y[0] = floor(y[0]) + 1; })"}});
  const std::vector<edit::Edit> edits = {replacing(unit, "+ 1", "+ 2"),
                                         replacing(unit, "+ 1", "+ 3")};
  for (const Build& build : builder().build(unit, edits)) {
    CHECK_CONTAINS(build.ptx, "cvt.rmi.f32.f32");
  }
}

TEST_CASE("files as people write them compile in batches") {
  struct Case {
    const char* obstacle;
    const char* text;
    const char* kernel = "k";
  };
  const Case example = GENERATE(
      Case{"C linkage", "extern \"C\" __global__ void k(float* y) { *y += 7; }"},
      Case{"a byte order mark and CRLF",
           "\xEF\xBB\xBF#define ADD(a) \\\r\n  a += 7\r\n// é\r\n"
           "__global__ void k(float* y) { ADD(*y); }\r\n"},
      Case{"a default for a system macro, and one that is never taken",
           "#include <math.h>\n#ifdef _WIN32\n#define M_PI 3\n#include <windows.h>\n#endif\n"
           "__global__ void k(float* y) { *y += 7 * M_PI; }"},
      Case{"host headers and the file's name",
           "#include <vector>\n#include <cublas_v2.h>\n#include <omp.h>\n#include <cstdio>\n"
           "__global__ void k(int* y) { printf(\"%s\", __FILE__); *y += 7; }"},
      Case{"a user's names as template arguments",
           "namespace { struct Tag {}; __device__ float twice(float x) { return 2 * x; } }\n"
           "template <class, float (*f)(float)> __global__ void k(float* y) { *y = f(*y) + 7; }",
           "k<Tag, twice>"},
      Case{"the standard library",
           "#include <limits>\n#include <algorithm>\n#include <type_traits>\n"
           "constexpr float low = -INFINITY;\n"
           "__global__ void k(float* y, std::int64_t n) {\n"
           "  static_assert(std::is_same_v<decltype(std::exp(*y)), float>);\n"
           "  y[n] = std::max(std::exp(*y), low) + 7 / std::numeric_limits<float>::max(); }"},
      Case{
          "toolkit headers that include their neighbours",
          "#include <cooperative_groups.h>\n"
          "__global__ void k(int* y) { *y = cooperative_groups::this_thread_block().size() + 7; }"},
      Case{"PyTorch's types",
           "#include <torch/extension.h>\n#include <ATen/cuda/Other.cuh>\n"
           "template <class T> __global__ void k(T* y) {\n"
           "  at::acc_type<T, true> wide = __ldg(y) * y[1] + 7.0f;\n"
           "  *y = -T(wide) / std::numeric_limits<T>::max(); }",
           "k<c10::BFloat16>"});
  INFO(example.obstacle);
  const Unit unit = unit_of({{"k.cu", example.text}}, {example.kernel});
  const std::vector<edit::Edit> edits = {replacing(unit, "7", "8"), replacing(unit, "7", "9")};
  const std::vector<Build> builds = builder().build(unit, edits);
  INFO(builds[0].log);
  CHECK(was_batched(builds[0]));
  CHECK(builds[0].fingerprint != builds[1].fingerprint);
  CHECK(Batcher(unit, *open_nvrtc(toolkit())).build_alone({}, false).log.empty());
}

TEST_CASE("the stand-ins for PyTorch's types round where PyTorch's do") {
  Unit unit = unit_of({{"k.cu", R"(#include <c10/util/Half.h>
#define GIVES(expression, Type) static_assert(std::is_same_v<decltype(expression), Type>)
template <class T> __global__ void k(T a, c10::Float8_e4m3fn b, float* y) {
  static_assert(sizeof(T) == 2 && alignof(T) == 2 && std::is_trivial_v<T>);
  GIVES(a * a, T);
  GIVES(-a, T);
  GIVES(a + 1, T);
  GIVES(int64_t{1} - a, T);
  GIVES(a / 2.0f, float);
  GIVES(2.0 * a, double);
  static_assert(std::numeric_limits<decltype(b)>::lowest().x == 0xFE);
  *y = T(*y) + float(b);
})"}},
                      {"k<c10::Half>", "k<at::BFloat16>"});
  unit.defines = {"__CUDA_NO_HALF_OPERATORS__", "__CUDA_NO_HALF_CONVERSIONS__",
                  "__CUDA_NO_BFLOAT16_CONVERSIONS__"};
  const Build build = original_of(unit);
  INFO(build.log);
  CHECK_CONTAINS(build.ptx, "cvt.rn.f16.f32");
  CHECK_CONTAINS(build.ptx, "cvt.rn.bf16.f32");
}

TEST_CASE("NVRTC's math functions take mixed arguments as C++ says, and so as nvcc does") {
  const Unit unit = unit_of({{"k.cu", R"(#include <cmath>
template <class, class> constexpr bool same = false;
template <class T> constexpr bool same<T, T> = true;
#define GIVES(expression, Type) static_assert(same<decltype(expression), Type>)
__global__ void k(float x, int n, double* y) {
  GIVES(pow(x, 2), double);
  GIVES(std::pow(2, x), double);
  GIVES(pow(x, x), float);
  GIVES(fmax(x, 0), double);
  GIVES(std::fmin(x, x), float);
  GIVES(fma(x, 2, x), double);
  GIVES(ldexp(x, n), float);
  GIVES(std::sqrt(n), double);
  *y = pow(x, 2.0) + log2(n);
})"}});
  const std::string errors = Batcher(unit, *open_nvrtc(toolkit())).build_alone({}, true).log;
  INFO(errors);
  CHECK(errors.empty());
}

TEST_CASE("--fmad=false keeps the assembler from fusing what inline PTX multiplies and adds") {
  const Unit unit = unit_of({{"k.cu", R"(__global__ void k(float* y) {
  asm("mul.f32 %0, %0, %0; add.f32 %0, %0, %0;" : "+f"(*y)); })"}});
  const auto builds =
      builder().build(unit, std::vector<edit::Edit>{{}, {.flags = {"-fmad=false"}}});
  CHECK_CONTAINS(builds[0].ptx, "mul.f32");
  CHECK_CONTAINS(builds[1].ptx, "mul.rn.f32");
}

TEST_CASE("unreached code is left out, but its macros stay") {
  const std::string host =
      "#include <thrust/sort.h>\nint main() {\n#define STEP 7\nk<<<1, 1>>>(); }";
  Unit unit =
      unit_of({{"k.cu", host + "\n__global__ void k(int* y) { *y = mine(STEP * SCALE); }"}});
  unit.unreached = {{"k.cu", 0, host.size()}};
  unit.defines = {"SCALE=3"};
  unit.prelude = "__device__ inline int mine(int x) { return x + 100; }";
  const Build build = original_of(unit);
  INFO(build.log);
  CHECK_CONTAINS(build.ptx, ", 121;");
}

TEST_CASE("a full disk never makes an edit count as not compiling") {
  const Unit unit = scaling_unit();
  const std::vector<edit::Edit> edits = {replacing(unit, "1.0f", "2.0f"),
                                         replacing(unit, "1.0f", "3.0f")};
  const pid_t child = fork();
  if (child == 0) {
    const rlimit limit{64 << 10, 64 << 10};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    _exit(was_batched(UnitBuilder().build(unit, edits).back()) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("nvcc takes over where NVRTC cannot compile") {
  if (toolkit().nvcc.empty()) {
    return testing::skip("no nvcc");
  }
  const Unit unit = unit_of({{"k.cu", R"(#include <ratio>
__global__ void k(int* y) { *y = std::kilo::num + 1; })"}});
  const std::vector<edit::Edit> edits = {
      {}, replacing(unit, "+ 1", "+ 2"), replacing(unit, "+ 1", "+ 2 - 1")};
  const std::vector<Build> builds = builder().build(unit, edits);
  CHECK_CONTAINS(builds[0].ptx, "\"k.cu\"");
  CHECK_CONTAINS(builds[1].ptx, "1002");
  CHECK(was_batched(builds[1]));
  CHECK(builds[2].fingerprint == builds[0].fingerprint);
}

}  // namespace
}  // namespace numoracle::compile
