// nvcc as a backend: slower to start than NVRTC, but with the host's standard library.
#include "compile/backend.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

namespace numoracle::compile {
namespace {

constexpr std::size_t max_ptx_bytes = std::size_t{1} << 30;

class Nvcc final : public Backend {
 public:
  explicit Nvcc(std::string program) : program_(std::move(program)) {}

  std::string describe() const override { return program_; }
  bool has_standard_library() const override { return true; }

  Translated translate(const Translation& translation) override {
    const TemporaryFolder folder;
    write_file(folder / "unit.cu", translation.header + translation.body);
    for (const EmbeddedFile& file : torch_stand_ins()) {
      write_file(folder / file.name, file.contents);
    }
    std::vector<std::string> command = {
        program_, "-ptx",        "-w", "--expt-relaxed-constexpr", "--extended-lambda",
        "-I",     folder.path(), "-o", folder / "unit.ptx",        folder / "unit.cu"};
    command.insert(command.end(), translation.options.begin(), translation.options.end());
    const ProcessResult result = run_process(command);
    if (result.status != 0) {
      Translated failed{.log = result.errors + result.output};
      if (blames_machine(failed)) {
        throw EnvironmentError("{} failed with status {}: {}", program_, result.status, failed.log);
      }
      return failed;
    }
    return {.compiled = true, .ptx = read_file(folder / "unit.ptx", max_ptx_bytes)};
  }

 private:
  std::string program_;
};

}  // namespace

std::unique_ptr<Backend> open_nvcc(const Toolkit& toolkit) {
  return std::make_unique<Nvcc>(toolkit.nvcc);
}

}  // namespace numoracle::compile
