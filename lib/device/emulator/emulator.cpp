#include "device/emulator/emulator.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/emulator/machine/limits.hpp"
#include "device/emulator/machine/machine.hpp"

namespace numoracle::device {
namespace {

using emulator::EmulatedGpu;
using emulator::LoadedModule;
using Contents = std::vector<std::vector<std::byte>>;

// This is what unwritten shared memory holds. In every float format these are NaN, zero and a large
// number.
constexpr std::byte usual_fill{0xff};
constexpr std::byte other_fills[] = {std::byte{0}, std::byte{0x7b}};

Contents copy_writable(const Job& job) {
  Contents contents;
  for (const Buffer& buffer : job.buffers) {
    if (buffer.writable) {
      contents.emplace_back(buffer.bytes.begin(), buffer.bytes.end());
    }
  }
  return contents;
}

void restore_writable(const Job& job, const Contents& contents) {
  auto next = contents.begin();
  for (const Buffer& buffer : job.buffers) {
    if (buffer.writable) {
      std::copy(next->begin(), next->end(), buffer.bytes.begin());
      ++next;
    }
  }
}

class Emulator final : public Device {
 public:
  explicit Emulator(int architecture) : architecture_(architecture), machine_(architecture) {}

  Description describe() const override {
    return {fmt::format("emulator (sm_{})", architecture_), architecture_,
            emulator::multiprocessors};
  }

  bool usable() const override { return true; }

  Outcome run(const std::string& ptx, std::span<const Job> jobs) override {
    if (!module_ || module_->text() != ptx) {
      module_ = std::make_unique<LoadedModule>(ptx, architecture_);
    }
    if (module_->refusal()) {
      return {.crash =
                  Crash{Crash::Kind::refused, "the module does not load: " + *module_->refusal()}};
    }
    module_->forget_visits();
    variables_ = module_->initial_variables();
    Outcome outcome;
    bool record_lines = false;
    for (const Job& job : jobs) {
      record_lines |= job.record_lines;
      EmulatedGpu::Result result = run_job(job);
      if (result.crash) {
        outcome.crash = std::move(result.crash);
        break;
      }
      outcome.instructions.push_back(result.instructions);
    }
    if (record_lines) {
      module_->report_lines(outcome);
    }
    return outcome;
  }

 private:
  // A read of unwritten shared memory is a fault only if its value matters. To find out, the job
  // runs again with other bytes there.
  EmulatedGpu::Result run_job(const Job& job) {
    const Contents buffers_before = copy_writable(job);
    const Contents variables_before = variables_;
    EmulatedGpu::Result result = machine_.run(*module_, variables_, job, usual_fill);
    if (!result.unwritten_read || (result.crash && result.crash->kind == Crash::Kind::race)) {
      return result;
    }
    const Contents buffers_after = copy_writable(job);
    for (const std::byte fill : other_fills) {
      restore_writable(job, buffers_before);
      variables_ = variables_before;
      const bool crashed = machine_.run(*module_, variables_, job, fill).crash.has_value();
      if (crashed != result.crash.has_value() ||
          (!crashed && copy_writable(job) != buffers_after)) {
        result.crash = result.unwritten_read;
        break;
      }
    }
    return result;
  }

  int architecture_;
  EmulatedGpu machine_;
  std::unique_ptr<LoadedModule> module_;  // The last module is kept, since it often comes again.
  Contents variables_;
};

}  // namespace

DeviceAttributes emulated_attributes(int architecture) {
  return emulator::device_attributes(architecture);
}

std::unique_ptr<Device> open_emulator(int architecture) {
  return std::make_unique<Emulator>(architecture);
}

}  // namespace numoracle::device
