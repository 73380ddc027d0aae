// What both devices promise. A fault ruins a GPU context, so each case runs in a child process,
// and this one never starts the driver.
#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <functional>

#include "compile/unit_builder.hpp"
#include "device/cuda/arena.hpp"
#include "device/cuda/gpu.hpp"
#include "device/emulator/emulator.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "testing.hpp"

namespace numoracle::device {
namespace {

constexpr const char* source = R"(
extern "C" __global__ void add(int* y, const int* x, long long at) {
  y[at + threadIdx.x] += x[threadIdx.x];
}
extern "C" __global__ void through_shared(int* y, const int* x, long long at) {
  extern __shared__ int row[];
  row[at + threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = row[at + 3 - threadIdx.x];
}
extern "C" __global__ void linger(int* y, const volatile int* x, long long steps) {
  for (long long i = 0; i < steps; ++i) y[threadIdx.x] += *x;
})";

const std::string& ptx() {
  static const std::string text = [] {
    const compile::Unit unit{.main_file = "é.cu",
                             .sources = {{"é.cu", source}},
                             .kernels = {"add", "through_shared", "linger"}};
    return compile::UnitBuilder().build(unit, std::vector<edit::Edit>(1)).front().ptx;
  }();
  return text;
}

std::string in_child(const std::function<std::string()>& action) {
  const TemporaryFolder folder;
  const pid_t child = fork();
  if (child == 0) {
    try {
      write_file(folder / "result", action());
    } catch (const std::exception& error) {
      write_file(folder / "result", fmt::format("error: {}", error.what()));
    }
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  return read_file(folder / "result");
}

bool has_gpu() {
  static const bool found = in_child([] { return std::to_string(list_gpus().size()); }) != "0";
  return found;
}

// Buffer 0 is the output y, and buffer 1 the input x.
Launch launch_of(const char* entry, std::int64_t number, std::size_t target = 0) {
  Launch launch{.entry = entry, .block = {4, 1, 1}};
  launch.arguments.assign(3, {.bytes = std::vector<std::byte>(8)});
  launch.arguments[0].pointers = {{.buffer = target}};
  launch.arguments[1].pointers = {{.buffer = 1}};
  std::memcpy(launch.arguments[2].bytes.data(), &number, sizeof number);
  return launch;
}

Launch with_shared(Launch launch, std::uint32_t bytes) {
  launch.shared_bytes = bytes;
  return launch;
}

using Steps = decltype(Job::steps);

struct Data {
  std::array<int, 4> y = {10, 20, 30, 40};
  std::array<int, 4> x = {1, 2, 3, 4};

  Job job(const Steps& steps) {
    return {.buffers = {{"y", std::as_writable_bytes(std::span(y)), true},
                        {"x", std::as_writable_bytes(std::span(x)), false}},
            .steps = steps,
            .instruction_budget = 100'000};
  }
};

// The last job's output, or the kind of crash.
std::string run_jobs(Device& device, const Steps& steps, std::size_t count) {
  std::vector<Data> data(count);
  std::vector<Job> jobs;
  jobs.reserve(count);
  for (Data& each : data) {
    jobs.push_back(each.job(steps));
  }
  if (const auto crash = device.run(ptx(), jobs).crash) {
    constexpr std::array kinds = {"fault", "hang", "race", "refused"};
    return kinds.at(static_cast<std::size_t>(crash->kind));
  }
  const auto& y = data.back().y;
  return fmt::format("{} {} {} {}", y[0], y[1], y[2], y[3]);
}

struct Case {
  const char* name;
  Steps steps;
  const char* expected;
  bool ruins_gpu = false;
  std::size_t jobs = 1;
};

std::vector<Case> cases() {
  const Launch add = launch_of("add", 0);
  const Fill sevens{0, {std::byte{7}, std::byte{0}, std::byte{0}, std::byte{0}}};
  Launch too_wide = add;
  too_wide.block = {2048, 1, 1};
  Launch too_few_arguments = add;
  too_few_arguments.arguments.pop_back();
  Launch misaligned = add;
  misaligned.arguments[1].pointers[0].offset = 1;
  return {
      {"launches and fills run in order", {add, sevens, add, add}, "9 11 13 15"},
      {"more jobs than one round takes", {add}, "11 22 33 44", false, 9000},
      {"96 KiB of shared memory",
       {with_shared(launch_of("through_shared", 24000), 96 << 10)},
       "4 3 2 1"},
      {"more shared memory than there is", {add, with_shared(add, 1 << 20)}, "refused"},
      {"too many threads", {too_wide}, "refused"},
      {"too few arguments", {too_few_arguments}, "refused"},
      {"an unknown kernel", {launch_of("absent", 0)}, "refused"},
      {"a write to an input", {launch_of("add", 0, 1)}, "fault"},
      {"a write past the end", {launch_of("add", 1)}, "fault"},
      {"a write before the start", {launch_of("add", -1)}, "fault"},
      {"a wild address", {launch_of("add", std::int64_t{1} << 40)}, "fault", true},
      {"a misaligned address", {misaligned}, "fault", true},
      {"a launch that outlasts its limit", {launch_of("linger", 1 << 27)}, "hang", true},
  };
}

TEST_CASE("both devices give the same outcomes, and go on unless a GPU's context is ruined") {
  const bool on_gpu = GENERATE(false, true);
  if (on_gpu && !has_gpu()) {
    return testing::skip("no GPU");
  }
  REQUIRE_FALSE(ptx().empty());
  for (const Case& example : cases()) {
    INFO(example.name << (on_gpu ? ", on the GPU" : ", in the emulator"));
    const std::string found = in_child([&] {
      const auto device = on_gpu ? open_gpu(0, 0.5) : open_emulator(80);
      const std::string outcome = run_jobs(*device, example.steps, example.jobs);
      return outcome + ", then " +
             (device->usable() ? run_jobs(*device, {launch_of("add", 0)}, 1) : "ruined");
    });
    const char* next = on_gpu && example.ruins_gpu ? "ruined" : "11 22 33 44";
    CHECK(found == fmt::format("{}, then {}", example.expected, next));
  }
}

TEST_CASE("a GPU that is not there is the machine's failure") {
  CHECK_CONTAINS(
      in_child([] { return testing::error_of<EnvironmentError>([] { open_gpu(4096, 1); }); }),
      "GPU");
}

// What a process finds when it opens the GPU of a stub driver with these settings.
std::string with_stub_driver(const std::map<std::string, std::string>& settings) {
  return in_child([&]() -> std::string {
    for (const auto& [name, value] : settings) {
      setenv(name.c_str(), value.c_str(), 1);
    }
    if (dlopen(NUMORACLE_STUB_DRIVER, RTLD_NOW) == nullptr) {
      return "no stub";
    }
    try {
      const Description gpu = open_gpu(0, 1)->describe();
      return fmt::format("exclusive {}, MPS {}", gpu.exclusive, gpu.under_mps);
    } catch (const GpuBusy&) {
      return "busy";
    }
  });
}

TEST_CASE("a GPU says how it is shared, and one that is taken is told from one that is broken") {
  CHECK(with_stub_driver({}) == "exclusive false, MPS false");
  CHECK(with_stub_driver({{"STUB_COMPUTE_MODE", "3"}}) == "exclusive true, MPS false");
  CHECK(with_stub_driver({{"STUB_COMPUTE_MODE", "3"}, {"STUB_MPS", "1"}}) ==
        "exclusive false, MPS true");
  CHECK(with_stub_driver({{"STUB_OPEN_ERROR", "46"}}) == "busy");
  CHECK(with_stub_driver({{"STUB_OPEN_ERROR", "808"}}) == "busy");
  CHECK_CONTAINS(with_stub_driver({{"STUB_OPEN_ERROR", "999"}}), "error: cannot open the GPU");
}

TEST_CASE("opening a GPU waits for an MPS server that is recovering from a fault") {
  CHECK(with_stub_driver({{"STUB_MPS", "1"}, {"STUB_OPEN_ERROR", "807"}}) ==
        "exclusive false, MPS true");
}

TEST_CASE("an arena hands back outputs, and names the first stray write") {
  Data data;
  const std::vector<Job> jobs(3, data.job({}));
  const cuda::Arena arena(jobs, 0);
  REQUIRE(arena.jobs().size() == 1);
  const auto after_writing = [&](std::size_t buffer, std::ptrdiff_t byte) {
    std::vector<std::byte> image(arena.size());
    arena.pack(image.data());
    image.at(arena.buffer_offset(0, buffer) + byte) = std::byte{99};
    return arena.unpack(image.data()).value_or(Crash{}).message;
  };
  CHECK(after_writing(0, 4).empty());
  CHECK(data.y[1] == 99);
  CHECK(after_writing(0, 16) == "a write past 'y', at byte 16 of 16");
  CHECK(after_writing(0, -1) == "a write before 'y', at byte -1 of 16");
  CHECK(after_writing(1, 5) == "a write to the input 'x', at byte 5 of 16");
  CHECK(arena.buffer_offset(0, 1) % 256 == 0);
}

}  // namespace
}  // namespace numoracle::device
