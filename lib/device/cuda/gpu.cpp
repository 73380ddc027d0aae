#include "device/cuda/gpu.hpp"

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <tuple>

#include "device/cuda/arena.hpp"
#include "device/cuda/session.hpp"
#include "support/error.hpp"

namespace numoracle::device {
namespace {

using cuda::driver;
using cuda::KernelFailure;
using cuda::ResultCode;
using Work = cuda::Session::Work;

// Jobs beyond this wait for another round, as every worker pins as much on the host.
constexpr std::size_t arena_bytes = std::size_t{64} << 20;

int device_at(int index) {
  int device = 0;
  driver().check(driver().device_at(&device, index), fmt::format("find GPU {}", index));
  return device;
}

// A driver before CUDA 12.3 cannot say, but its clients find MPS by the control daemon's pipe.
bool is_under_mps(int device) {
  int enabled = 0;
  if (driver().device_attribute(&enabled, cuda::DeviceAttribute::mps_enabled, device) ==
      ResultCode::success) {
    return enabled == 1;
  }
  const char* named = std::getenv("CUDA_MPS_PIPE_DIRECTORY");
  const std::filesystem::path folder = named != nullptr ? named : "/tmp/nvidia-mps";
  std::error_code error;
  return std::filesystem::exists(folder / "control", error);
}

Description describe_device(int device) {
  const auto attribute = [&](cuda::DeviceAttribute which) {
    int value = 0;
    driver().check(driver().device_attribute(&value, which, device), "query the GPU");
    return value;
  };
  std::array<char, 256> name{};
  driver().check(driver().device_name(name.data(), name.size() - 1, device), "query the GPU");
  using enum cuda::DeviceAttribute;
  const bool under_mps = is_under_mps(device);
  // In exclusive mode under MPS, the one process is the server, and it takes many clients.
  const bool exclusive = !under_mps && attribute(compute_mode) ==
                                           static_cast<int>(cuda::ComputeMode::exclusive_process);
  return {name.data(), 10 * attribute(major) + attribute(minor), attribute(multiprocessors),
          exclusive, under_mps};
}

// The driver reads as many arguments as the kernel has, whatever it was given.
void check_arguments(cuda::Function function, const Launch& launch) {
  for (std::size_t index = 0; driver().parameter_info != nullptr; ++index) {
    std::size_t offset = 0;
    std::size_t size = 0;
    const bool taken =
        driver().parameter_info(function, index, &offset, &size) == ResultCode::success;
    const bool given = index < launch.arguments.size();
    if (!taken && !given) {
      return;
    }
    if (!taken || !given || size != launch.arguments[index].bytes.size()) {
      throw KernelFailure(Crash::Kind::refused,
                          fmt::format("argument {} does not fit '{}'", index + 1, launch.entry));
    }
  }
}

void check_launch(ResultCode status, const Launch& launch) {
  if (status == ResultCode::invalid_value || status == ResultCode::launch_out_of_resources ||
      status == ResultCode::invalid_cluster_size) {
    const auto& [grid, block] = std::tie(launch.grid, launch.block);
    throw KernelFailure(
        Crash::Kind::refused,
        fmt::format("cannot launch {}x{}x{} blocks of {}x{}x{} threads with {} bytes of dynamic "
                    "shared memory: {}",
                    grid[0], grid[1], grid[2], block[0], block[1], block[2], launch.shared_bytes,
                    driver().explain(status)));
  }
  driver().check(status, "launch a kernel");
}

class Gpu final : public Device {
 public:
  Gpu(int device, double timeout_seconds)
      : description_(describe_device(device)), session_(device, timeout_seconds) {}

  Description describe() const override { return description_; }
  bool usable() const override { return !session_.ruined(); }

  Outcome run(const std::string& ptx, std::span<const Job> jobs) override {
    if (!usable()) {
      throw EnvironmentError("an earlier kernel has ruined this process's GPU context");
    }
    try {
      return {.crash = run_or_refuse(ptx, jobs)};
    } catch (const KernelFailure& failure) {
      session_.ruin();
      return {.crash = Crash{failure.kind, failure.what()}};
    } catch (...) {
      session_.ruin();
      throw;
    }
  }

 private:
  struct Kernel {
    cuda::Function function = nullptr;
    std::uint32_t shared_bytes = 0;  // This is the most that it has been allowed.
  };

  std::optional<Crash> run_or_refuse(const std::string& ptx, std::span<const Job> jobs) {
    try {
      session_.make_current();
      kernels_.clear();
      session_.load(ptx);
      while (!jobs.empty()) {
        const cuda::Arena arena(jobs, arena_bytes);
        if (std::optional<Crash> crash = run_round(arena)) {
          return crash;
        }
        jobs = jobs.subspan(arena.jobs().size());
      }
      return std::nullopt;
    } catch (const KernelFailure& failure) {
      if (failure.kind != Crash::Kind::refused) {
        throw;
      }
      session_.wait();
      return Crash{failure.kind, failure.what()};
    }
  }

  std::optional<Crash> run_round(const cuda::Arena& arena) {
    session_.reserve(arena.size());
    const cuda::Address memory = session_.memory();
    arena.pack(session_.staging());
    queue_copy(driver().upload(memory, session_.staging(), arena.size(), nullptr));
    for (std::size_t index = 0; index < arena.jobs().size(); ++index) {
      const Job& job = arena.jobs()[index];
      for (std::size_t step = 0; step < job.steps.size(); ++step) {
        if (const auto* fill = std::get_if<Fill>(&job.steps[step])) {
          queue_copy(driver().copy(memory + arena.buffer_offset(index, fill->buffer),
                                   memory + arena.fill_offset(index, step),
                                   job.buffers[fill->buffer].bytes.size(), nullptr));
        } else {
          queue_launch(std::get<Launch>(job.steps[step]), arena, index);
        }
      }
    }
    queue_copy(driver().download(session_.staging(), memory, arena.size(), nullptr));
    session_.wait();
    return arena.unpack(session_.staging());
  }

  void queue_copy(ResultCode status) {
    driver().check(status, "copy memory");
    session_.mark(Work::copy);
  }

  cuda::Function prepare(const Launch& launch) {
    Kernel& kernel = kernels_[launch.entry];
    if (kernel.function == nullptr) {
      // A kernel's first use may wait for the card, out of the watchdog's sight.
      if (kernels_.size() > 1) {
        session_.wait();
      }
      kernel.function = session_.function(launch.entry);
    }
    check_arguments(kernel.function, launch);
    if (launch.shared_bytes > kernel.shared_bytes) {
      check_launch(driver().set_function_attribute(
                       kernel.function, cuda::FunctionAttribute::max_dynamic_shared_bytes,
                       static_cast<int>(launch.shared_bytes)),
                   launch);
      kernel.shared_bytes = launch.shared_bytes;
    }
    return kernel.function;
  }

  void queue_launch(const Launch& launch, const cuda::Arena& arena, std::size_t job) {
    std::vector<Argument> arguments = launch.arguments;
    std::vector<void*> values;
    for (Argument& argument : arguments) {
      for (const Pointer& pointer : argument.pointers) {
        const cuda::Address address =
            session_.memory() + arena.buffer_offset(job, pointer.buffer) + pointer.offset;
        std::memcpy(argument.bytes.data() + pointer.at, &address, sizeof address);
      }
      values.push_back(argument.bytes.data());
    }
    const auto& [grid, block] = std::tie(launch.grid, launch.block);
    check_launch(driver().launch(prepare(launch), grid[0], grid[1], grid[2], block[0], block[1],
                                 block[2], launch.shared_bytes, nullptr, values.data(), nullptr),
                 launch);
    session_.mark(Work::kernel);
  }

  Description description_;
  cuda::Session session_;
  std::map<std::string, Kernel> kernels_;
};

}  // namespace

std::vector<Description> list_gpus() {
  int count = 0;
  if (!driver().problem.empty() || driver().device_count(&count) != ResultCode::success) {
    return {};
  }
  std::vector<Description> gpus;
  gpus.reserve(count);
  for (int index = 0; index < count; ++index) {
    gpus.push_back(describe_device(device_at(index)));
  }
  return gpus;
}

std::string describe_driver() {
  if (!driver().problem.empty()) {
    return driver().problem;
  }
  int version = 0;
  driver().check(driver().version(&version), "query the driver");
  return fmt::format("driver for CUDA {}.{}", version / 1000, version % 1000 / 10);
}

std::unique_ptr<Device> open_gpu(int index, double timeout_seconds) {
  if (!driver().problem.empty()) {
    throw EnvironmentError("no GPU: {}", driver().problem);
  }
  return std::make_unique<Gpu>(device_at(index), timeout_seconds);
}

}  // namespace numoracle::device
