// What is read and compiled is the program that nvcc would build, whatever the file holds besides.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "compile/batch.hpp"
#include "fixture.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace numoracle::mutators {
namespace {

compile::Analysis read_source(std::string_view text) {
  const TemporaryFolder folder;
  write_file(folder / "k.cu", text);
  write_file(folder / "gain.cuh", "// Old line ends\r#define GAIN 3\r");
  return analyse({.subject = "k", .source = folder / "k.cu", .kernels = {"kernel"}});
}

std::string nvrtc_errors(const compile::Unit& unit) {
  return compile::Batcher(unit, *open_nvrtc(compile::toolkit())).build_alone({}, true).log;
}

TEST_CASE("blanking leaves all that a kernel can observe of host code") {
  if (!can_read_cuda()) {
    return;
  }
  const auto analysis = analyse(request_for("files/observed_host_code.cu"));
  const std::string errors = nvrtc_errors(analysis.unit);
  INFO(errors);
  CHECK(errors.empty());
}

TEST_CASE("PyTorch's headers bring std::max and c10::complex, and what they lack is named") {
  if (!can_read_cuda()) {
    return;
  }
  const auto analysis = read_source(R"(#include <c10/util/Half.h>
#include <initializer_list>
constexpr int largest(std::initializer_list<int> sizes) { return std::max(sizes); }
using Pair = c10::complex<float>;
using Lacking = c10::qint8;
__global__ void kernel(Pair* y, int n) {
  static_assert(largest({8, 32, 16}) == 32 && std::min({3, 1, 2}) == 1 && alignof(Pair) == 8);
  static_assert((Pair(1, 2) * Pair(3, 4) - 1.0f).real() == -6);
  *y *= y[sizeof(Lacking)];
})");
  const std::string errors = nvrtc_errors(analysis.unit);
  CHECK(errors.starts_with("k.cu:5: error: namespace \"c10\" has no member \"qint8\""));
  CHECK(errors.find("error", errors.find('\n')) == std::string::npos);
  CHECK_CONTAINS(errors, "stand-ins");
}

TEST_CASE("inherited fields are all there, each at its own place and under its own name") {
  if (!can_read_cuda() || libclang().version < 20) {
    return;
  }
  const auto analysis = read_source(R"(
template <typename I> struct Storage { I count; };
struct Tag {};
struct Scale { float gain; };
template <typename I> struct Extent : Tag, Storage<I>, Scale { int count; unsigned a : 3, : 2, b : 9; };
__global__ void kernel(Extent<long> extent) {})");
  std::vector<std::string> fields;
  for (const auto& field : analysis.signatures.at(0).at(0).fields) {
    fields.push_back(fmt::format("{}@{}", field.name, field.offset));
    fields.back() += field.bits ? fmt::format(".{}+{}", field.bits->first, field.bits->count) : "";
  }
  CHECK(fields == std::vector<std::string>{"Storage<long>::count@0", "gain@8", "count@12",
                                           "a@16.0+3", "b@16.5+9"});
}

TEST_CASE("a carriage return alone ends a line") {
  if (!can_read_cuda()) {
    return;
  }
  const auto analysis =
      read_source("#include \"gain.cuh\"\r// y\r__global__ void kernel(int* y) { *y = GAIN; }\r");
  CHECK(nvrtc_errors(analysis.unit).empty());
}

TEST_CASE("source that is too deep for clang's own stack is refused at its place") {
  if (!can_read_cuda()) {
    return;
  }
  const std::string text =
      "__global__ void kernel(int* y) { *y = " + std::string(3000, '~') + "1; }";
  CHECK_CONTAINS(testing::error_of<InputError>([&] { read_source(text); }),
                 "k.cu:1:17: `kernel` nests or chains past the limit of 1000");
}

TEST_CASE("a disk that fills under the precompiled headers costs only time") {
  if (!can_read_cuda()) {
    return;
  }
  const TemporaryFolder cache;
  const pid_t child = fork();
  if (child == 0) {
    const rlimit limit{64 << 10, 64 << 10};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    setenv("XDG_CACHE_HOME", cache.path().c_str(), 1);
    _exit(read_source("__global__ void kernel(int*) {}").signatures.size() == 1 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(std::filesystem::is_empty(cache / "numoracle/preambles"));
}

}  // namespace
}  // namespace numoracle::mutators
