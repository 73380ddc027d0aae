// The one interface to whatever runs PTX: a GPU, or the emulator.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace numoracle::device {

// Host memory that the device sees as one allocation, aligned to 256 bytes.
struct Buffer {
  std::string name;
  std::span<std::byte> bytes;  // Read before the first step; written back if writable.
  bool writable = false;       // A write to any other buffer is a crash.
};

// A device address within an argument.
struct Pointer {
  std::size_t at = 0;      // Where in the argument's bytes it goes.
  std::size_t buffer = 0;  // An index into Job::buffers.
  std::int64_t offset = 0;
};

struct Argument {
  std::vector<std::byte> bytes;
  std::vector<Pointer> pointers;
};

struct Launch {
  std::string entry;
  std::array<std::uint32_t, 3> grid{1, 1, 1};
  std::array<std::uint32_t, 3> block{1, 1, 1};
  std::uint32_t shared_bytes = 0;  // Dynamic shared memory.
  std::vector<Argument> arguments;
};

// Repeats a pattern over a buffer.
struct Fill {
  std::size_t buffer = 0;
  std::vector<std::byte> pattern;
};

// One run of a subject on one input.
struct Job {
  std::vector<Buffer> buffers;
  std::vector<std::variant<Launch, Fill>> steps;
  std::uint64_t instruction_budget = UINT64_MAX;  // In warp instructions; the emulator's timeout.
  bool record_lines = false;
};

struct Crash {
  enum class Kind {
    fault,  // An access out of bounds or misaligned, a trap, a broken guard band, a changed input.
    hang,   // Over budget, or deadlocked.
    race,   // A shared-memory race, or a read of unwritten shared memory.
    refused,  // The launch is invalid, or the module does not load.
  };

  Kind kind = Kind::fault;
  std::string message;
};

struct Outcome {
  std::optional<Crash> crash;
  // From the emulator only, one count for each job that finished.
  std::vector<std::uint64_t> instructions;
  // From the emulator only: of the source lines with code, by file, those that ran and the rest.
  std::map<std::string, std::set<int>> lines_run;
  std::map<std::string, std::set<int>> lines_not_run;
};

struct Description {
  std::string name;  // "NVIDIA H100 80GB HBM3", or "emulator (sm_90)".
  int architecture = 0;
  int multiprocessors = 0;
  bool exclusive = false;  // Only one process at a time may use it.
  // Processes share it through MPS, so a fault in one process's kernel is reported to the others.
  bool under_mps = false;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual Description describe() const = 0;

  // Loads the module and runs the jobs in order, up to the first crash. PTX that the device cannot
  // run is an Unsupported error, never a crash.
  virtual Outcome run(const std::string& ptx, std::span<const Job> jobs) = 0;

  // False once a crash has ruined the GPU's context: the process must then be replaced.
  virtual bool usable() const = 0;
};

// Valid PTX that the emulator lacks. The message names the instruction.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace numoracle::device
