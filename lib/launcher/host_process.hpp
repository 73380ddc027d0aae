// Runs a host program once, in a process of its own.
//
// Host code may keep state in static variables, call exit(), or follow a bad index that a mutant
// gave it. A new process for each run starts it clean, and loses nothing else when it fails.
#pragma once

#include <span>
#include <string>

#include "launcher/host_program.hpp"

namespace numoracle::launcher {

class HostProcess {
 public:
  // The host code may take `timeout_seconds` of processor time.
  HostProcess(const HostProgram& program, bool lists_kernels, double timeout_seconds);
  ~HostProcess();
  HostProcess(const HostProcess&) = delete;
  HostProcess& operator=(const HostProcess&) = delete;

  // Both throw device::KernelFailure if the host code has crashed or hangs.
  void receive(std::span<std::byte> bytes);
  void send(std::span<const std::byte> bytes);

  // Throws device::KernelFailure: "the host code WHAT", with the end of what it printed.
  [[noreturn]] void fail(const std::string& what) const;

 private:
  [[noreturn]] void fail_on_end();

  double timeout_seconds_;
  Descriptor socket_;
  Descriptor printed_;
  int process_ = 0;
};

}  // namespace numoracle::launcher
