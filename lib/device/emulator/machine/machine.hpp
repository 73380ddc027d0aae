// Holds the state of the emulated GPU, and runs the steps of a job on it.
#pragma once

#include <optional>
#include <vector>

#include "device/emulator/machine/loaded_module.hpp"
#include "device/emulator/machine/memory.hpp"
#include "device/emulator/machine/races.hpp"

namespace numoracle::device::emulator {

class EmulatedGpu {
 public:
  struct Result {
    std::optional<Crash> crash;
    u64 instructions = 0;
    // This is the first read of unwritten shared memory. It may be harmless.
    std::optional<Crash> unwritten_read;
  };

  explicit EmulatedGpu(int architecture) : architecture_(architecture) {}

  // `variables` are the module's. Each block finds `shared_fill` in every byte of shared memory.
  Result run(LoadedModule& module, std::vector<std::vector<std::byte>>& variables, const Job& job,
             std::byte shared_fill);

 private:
  friend class EmulatedControls;

  using Index = std::array<u32, 3>;

  void map_memory(const ptx::Module& module, std::vector<std::vector<std::byte>>& variables,
                  const Job& job);
  void put_pointers(const std::vector<Pointer>& pointers, std::byte* bytes) const;
  void launch(LoadedModule& module, const Job& job, const Launch& launch, Result& result);
  void prepare_memory(const Kernel& kernel, const Launch& launch, int threads);
  void prepare_registers(const Kernel& kernel, const Launch& launch, int warps);
  void start_block(const Kernel& kernel, const Index& block, int warps);

  int architecture_;
  Memory memory_;
  RaceDetector races_;
  std::size_t first_buffer_window_ = 0;
  std::byte shared_fill_{};
  std::vector<Row> registers_;
  std::vector<std::byte> parameters_;
  std::vector<std::byte> shared_;
  std::vector<std::byte> local_;
};

}  // namespace numoracle::device::emulator
