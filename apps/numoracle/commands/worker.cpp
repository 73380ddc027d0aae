// numoracle worker: the process in which a run builds and runs CUDA kernels.
#include "command.hpp"
#include "config/expression.hpp"
#include "frontends/cuda/serve.hpp"

namespace numoracle::app {
namespace {

Exit serve(const Arguments& arguments) {
  worker::WorkerOptions options{
      .architecture = config::read_target(arguments.text("--architecture")).architecture,
      .timeout_seconds = *arguments.number("--timeout", 0, 1e9)};
  if (arguments.text("--device") != "cpu") {
    options.gpu = arguments.integer("--device", 0, 999);
  }
  frontends::serve_cuda(options);
  return Exit::success;
}

const Registration worker_command({
    "worker",
    "",
    {
        {"--device", "cpu, or the index of a GPU", Option::Count::required},
        {"--architecture", "The device's", Option::Count::required},
        {"--timeout", "In seconds", Option::Count::required},
    },
    serve,
});

}  // namespace
}  // namespace numoracle::app
