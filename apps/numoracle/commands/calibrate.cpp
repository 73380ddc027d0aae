// numoracle calibrate: measures a device profile on the GPU at hand.
#include "calibrate/calibrate.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "command.hpp"
#include "device/cuda/gpu.hpp"
#include "support/files.hpp"
#include "support/log.hpp"

namespace numoracle::app {
namespace {

// One sweep is 2^32 f64 functions, which a card with few f64 units takes minutes over.
constexpr double sweep_timeout_seconds = 1800;

Exit run_calibrate(const Arguments& arguments) {
  const int index = arguments.integer("--gpu", 0, 1023).value_or(0);
  const auto gpu = device::open_gpu(index, sweep_timeout_seconds);
  log::info(fmt::format("measuring {}", gpu->describe().name));
  const calibrate::Calibration calibration = calibrate::measure(*gpu);

  const bool to_file = arguments.has("--out");
  fmt::print(to_file ? stdout : stderr, "{}", calibrate::table_of(calibration));
  std::fflush(stdout);
  for (const std::string& sentence : calibrate::uncovered(calibration)) {
    log::warn(sentence + "; on this GPU, pass the measured profile to --profile");
  }
  const std::string profile = to_json(calibrate::profile_of(calibration)).dump(2) + "\n";
  if (to_file) {
    write_file(arguments.text("--out"), profile);
  } else {
    fmt::print("{}", profile);
  }
  return Exit::success;
}

const Registration calibrate_command({
    .name = "calibrate",
    .help = "Measure the errors of this GPU's math functions and tensor cores, as a profile",
    .options = {{"--out", "The profile's file; without it the profile goes to stdout"},
                {"--gpu", "Which GPU, counting from 0"}},
    .run = run_calibrate,
});

}  // namespace
}  // namespace numoracle::app
