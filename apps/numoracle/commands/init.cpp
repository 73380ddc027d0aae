// numoracle init: drafts the two files that put a kernel under test.
#include <fmt/core.h>

#include <filesystem>

#include "command.hpp"
#include "mutators/draft/draft.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::app {
namespace {

void refuse_to_overwrite(const std::string& path) {
  if (std::error_code error; file_exists(path) || std::filesystem::is_symlink(path, error)) {
    throw InputError("{} exists already, so nothing was written; choose another folder with --out",
                     path);
  }
}

void print_steps(const std::string& path, const std::vector<std::string>& steps) {
  fmt::print("\nIn {}:\n", path);
  for (const std::string& step : steps) {
    fmt::print("  - {}\n", step);
  }
}

Exit run_init(const Arguments& arguments) {
  const std::string folder = arguments.text("--out", ".");
  const std::string config = path_beside(folder + "/", "kernel.json");
  refuse_to_overwrite(config);
  const mutators::Draft draft =
      mutators::draft({.source = arguments.text("KERNEL.cu"),
                       .folder = folder,
                       .kernel = arguments.text("--kernel"),
                       .include_folders = arguments.all("--include"),
                       .defines = arguments.all("--define"),
                       .compile_commands = arguments.text("--compile-commands")});
  const std::string reference = path_beside(config, draft.reference_name);
  refuse_to_overwrite(reference);
  write_file(reference, draft.reference);
  write_file(config, draft.config);

  fmt::print("Drafted {} and {} for {}.\n", config, reference, draft.kernel);
  if (!draft.other_kernels.empty()) {
    fmt::print("For another kernel, use --kernel: {}.\n", join(draft.other_kernels, ", "));
  }
  print_steps(reference, draft.reference_steps);
  print_steps(config, draft.config_steps);
  fmt::print("\nThen: numoracle run {}\n", config);
  return Exit::success;
}

const Registration init_command({
    .name = "init",
    .help = "Draft a kernel.json and a reference from a kernel and its launcher",
    .options =
        {
            {"KERNEL.cu", "The CUDA file", Option::Count::required},
            {"--kernel",
             "The kernel or its launcher, with template arguments if you like (default: the first "
             "kernel)"},
            {"--out", "The folder for the drafts (default: the current one)"},
            {"--include", "An include folder", Option::Count::any},
            {"--define", "A macro, as NAME or NAME=VALUE", Option::Count::any},
            {"--compile-commands",
             "A compile_commands.json (default: one above the file, if it has the file)"},
        },
    .run = run_init,
});

}  // namespace
}  // namespace numoracle::app
