// numoracle doctor: what is installed, what is missing, and how to get it. Each part is tried, not
// just looked for.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "command.hpp"
#include "compile/compiler.hpp"
#include "compile/unit_builder.hpp"
#include "device/cuda/gpu.hpp"
#include "device/emulator/emulator.hpp"
#include "mutators/analyse.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::app {
namespace {

constexpr const char* trial_source = R"(#include <cuda_bf16.h>
__global__ void trial(float* y) { *y = __bfloat162float(__float2bfloat16(*y * 2)); }
)";

compile::Build build_trial(int architecture) {
  const compile::Unit unit{.main_file = "trial.cu",
                           .sources = {{"trial.cu", trial_source}},
                           .target = compile::choose_target({}, architecture),
                           .kernels = {"trial"}};
  compile::Build build = compile::UnitBuilder().build(unit, std::vector<edit::Edit>(1)).front();
  if (!build.compiled) {
    throw EnvironmentError("a small kernel does not compile:\n{}", build.log);
  }
  return build;
}

void run_trial(device::Device& device) {
  const compile::Build build = build_trial(device.describe().architecture);
  float value = 21;
  const device::Argument pointer{.bytes = std::vector<std::byte>(8), .pointers = {{}}};
  const device::Job job{
      .buffers = {{"y", std::as_writable_bytes(std::span(&value, 1)), true}},
      .steps = {device::Launch{.entry = build.entries.front(), .arguments = {pointer}}}};
  const auto crash = device.run(build.ptx, std::span(&job, 1)).crash;
  if (crash || value != 42) {
    throw EnvironmentError("a small kernel fails on {}: {}", device.describe().name,
                           crash ? crash->message : "its result is wrong");
  }
}

std::string try_toolkit() {
  if (!compile::find_toolkit()) {
    throw EnvironmentError("no NVRTC with its headers in {}", join(compile::toolkit_roots(), ", "));
  }
  run_trial(*device::open_emulator(80));
  return fmt::format("{} in {}", compile::UnitBuilder().describe(), compile::toolkit().root);
}

std::string try_libclang() {
  const mutators::Libclang& libclang = mutators::libclang();
  if (compile::find_toolkit()) {
    const TemporaryFolder folder;
    write_file(folder / "trial.cu", trial_source);
    mutators::analyse({.subject = "trial",
                       .source = folder / "trial.cu",
                       .root = folder.path(),
                       .kernels = {"trial"}});
  }
  return fmt::format("version {}, {}", libclang.version, libclang.path);
}

std::string try_nvcc() {
  const auto toolkit = compile::find_toolkit();
  if (!toolkit || toolkit->nvcc.empty()) {
    throw EnvironmentError("not in the toolkit");
  }
  const compile::Translated result = open_nvcc(*toolkit)->translate({.body = trial_source});
  if (!result.compiled) {
    throw EnvironmentError("{} fails: {}", toolkit->nvcc, trim(result.log));
  }
  return toolkit->nvcc;
}

std::string try_gpus() {
  std::vector<std::string> names;
  for (const device::Description& gpu : device::list_gpus()) {
    if (compile::find_toolkit()) {
      run_trial(*device::open_gpu(static_cast<int>(names.size()), 30));
    }
    names.push_back(fmt::format("{} (sm_{})", gpu.name, gpu.architecture));
  }
  if (names.empty()) {
    throw EnvironmentError("{}", device::describe_driver());
  }
  return fmt::format("{}; {}", join(names, ", "), device::describe_driver());
}

std::string try_cache() {
  const std::string path = fmt::format("{}/doctor-{}", cache_folder(), getpid());
  write_file(path, "");
  std::remove(path.c_str());
  return cache_folder();
}

struct Part {
  const char* name;
  std::string (*attempt)();  // Returns what it found, or throws.
  bool required;             // For a campaign from CUDA source.
  const char* purpose;
  const char* remedy;
};

constexpr std::array<Part, 5> parts = {{
    {"toolkit", try_toolkit, true, "compiling CUDA kernels; `check` does without it",
     "set CUDA_HOME to a CUDA Toolkit, or to DIR/nvidia/cu13 after `pip install --target DIR "
     "nvidia-cuda-nvrtc nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl`"},
    {"libclang", try_libclang, true, "reading CUDA source; running a bundle does without it",
     "`apt-get install libclang-22-dev`, or `conda install -c conda-forge libclang clang`"},
    {"nvcc", try_nvcc, false,
     "checking that the kernel under test is the one that nvcc builds, and building those that "
     "NVRTC cannot",
     "install the whole CUDA Toolkit, and a host compiler that it supports"},
    {"gpu", try_gpus, false, "--backend gpu and `calibrate`; without one, kernels are emulated",
     "install NVIDIA's driver; in a container pass the GPU in; look at CUDA_VISIBLE_DEVICES"},
    {"cache", try_cache, false, "reusing results between campaigns",
     "set XDG_CACHE_HOME to a folder that can be written"},
}};

bool report_on(const Part& part) {
  try {
    fmt::print("ok       {:<9} {}\n", part.name, part.attempt());
    return true;
  } catch (const std::runtime_error& error) {
    fmt::print("missing  {:<9} {}\n", part.name, error.what());
    fmt::print("{0:<19}needed for: {1}\n{0:<19}to get it: {2}\n", "", part.purpose, part.remedy);
    return false;
  }
}

Exit run_doctor(const Arguments& arguments) {
  const std::vector<std::string>& named = arguments.all("PART");
  bool ready = true;
  for (const Part& part : parts) {
    const bool is_named = std::ranges::find(named, part.name) != named.end();
    if ((named.empty() || is_named) && !report_on(part)) {
      ready &= !part.required && !is_named;
    }
  }
  return ready ? Exit::success : Exit::failure;
}

std::vector<std::string> part_names() {
  std::vector<std::string> names(parts.size());
  std::ranges::transform(parts, names.begin(), &Part::name);
  return names;
}

const Registration doctor_command({
    .name = "doctor",
    .help = "Say what is installed, what is missing and how to get it",
    .options = {{"PART", "Try only these, and fail unless all work", Option::Count::any,
                 part_names()}},
    .run = run_doctor,
});

}  // namespace
}  // namespace numoracle::app
