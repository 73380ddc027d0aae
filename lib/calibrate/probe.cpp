#include "calibrate/probe.hpp"

#include <algorithm>

#include "support/embedded.hpp"
#include "support/error.hpp"

namespace numoracle {
EmbeddedFiles probe_files();
}

namespace numoracle::calibrate {

compile::Build build_probes(const ProbeSource& source, int architecture) {
  const auto file = std::ranges::find(probe_files(), source.file, &EmbeddedFile::name);
  const compile::Unit unit{
      .main_file = source.file,
      .sources = {{source.file, std::string(file->contents) + source.appended}},
      .flags = source.flags,
      .target = {architecture, source.suffix},
      .kernels = source.kernels};
  compile::Build build = compile::UnitBuilder().build(unit, std::vector<edit::Edit>(1)).front();
  if (!build.compiled) {
    throw EnvironmentError("the probes do not compile for sm_{}:\n{}", architecture, build.log);
  }
  return build;
}

void run_probes(device::Device& device, const compile::Build& build,
                std::span<const device::Job> jobs) {
  if (const auto crash = device.run(build.ptx, jobs).crash) {
    throw EnvironmentError("a probe failed on {}: {}", device.describe().name, crash->message);
  }
}

device::Argument pointer_to(std::size_t buffer) {
  return {.bytes = std::vector<std::byte>(sizeof(std::uint64_t)), .pointers = {{.buffer = buffer}}};
}

}  // namespace numoracle::calibrate
