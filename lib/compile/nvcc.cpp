// Compiles with nvcc, which is slower to start than NVRTC but has the host's standard library.
#include "compile/compiler.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace numoracle::compile {
namespace {

constexpr std::size_t max_output_bytes = std::size_t{1} << 30;

// Every inclusion of <assert.h> defines `assert` anew, so the trap has to follow each one.
constexpr std::string_view assert_header = R"(#include_next <assert.h>
#if defined(numoracle_assert) && !defined(NDEBUG)
#undef assert
#define assert numoracle_assert
#endif
)";

// One line of a file that GCC and Clang read options from.
std::string option_line(std::string_view option) {
  std::string line;
  for (const char c : option) {
    line += std::string_view(" \t\n\r'\"\\").find(c) != std::string_view::npos ? "\\" : "";
    line += c;
  }
  return line + "\n";
}

// The files after the colon of a rule in make's syntax.
std::vector<std::string> prerequisites(std::string_view rule) {
  std::vector<std::string> paths(1);
  for (std::size_t at = rule.find(": ") + 1; at < rule.size(); ++at) {
    const std::string_view pair = rule.substr(at, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      paths.back() += rule[++at];
    } else if (pair == "\\\n" || rule[at] == ' ' || rule[at] == '\n') {
      paths.emplace_back();
    } else {
      paths.back() += rule[at];
    }
  }
  std::erase(paths, "");
  return paths;
}

// The header in "fatal error: x.h: No such file or directory", or else nothing.
std::optional<std::string> missing_header(const std::string& log) {
  constexpr std::string_view before = "fatal error: ";
  const std::size_t begin = log.find(before);
  const std::size_t end = log.find(": No such file", begin);
  if (end == std::string::npos) {
    return std::nullopt;
  }
  return log.substr(begin + before.size(), end - begin - before.size());
}

class Nvcc final : public Compiler {
 public:
  Nvcc(std::string program, SharedAddresses addresses)
      : program_(std::move(program)), addresses_(addresses) {}

  std::string describe() const override { return program_; }
  bool has_standard_library() const override { return true; }

  Translated translate(const Translation& translation) override {
    const TemporaryFolder folder;
    const ProcessResult result =
        run(translation, folder, "-ptx", {"-MD", "-MF", folder / "unit.d"});
    if (translation.dependencies != nullptr && file_exists(folder / "unit.d")) {
      for (const std::string& path : prerequisites(read_file(folder / "unit.d"))) {
        if (!path.starts_with(folder.path())) {
          translation.dependencies->add_file(path);
        }
      }
    }
    if (result.status == 0) {
      return {.compiled = true, .ptx = read_file(folder / "output", max_output_bytes)};
    }
    Translated failed{.log = result.errors + result.output};
    // That option is not documented, so a toolkit may lack it. More kernels then go to nvcc.
    if (addresses_ == SharedAddresses::as_nvrtc &&
        failed.log.find("sharedmem32") != std::string::npos) {
      addresses_ = SharedAddresses::usual;
      return translate(translation);
    }
    failed.missing_header = missing_header(failed.log);
    if (blames_machine(failed)) {
      throw EnvironmentError("{} failed with status {}: {}", program_, result.status, failed.log);
    }
    return failed;
  }

  // The preprocessor's output holds all that it read, and with -P it names no file.
  std::string digest_of_headers(const Translation& translation) override {
    const TemporaryFolder folder;
    const bool done = run(translation, folder, "-E", {"-P"}).status == 0;
    return done ? digest(read_file(folder / "output", max_output_bytes)) : "";
  }

 private:
  // nvcc would cut macros and paths at commas, and hand them to a shell. So they go straight to its
  // preprocessor, in a file.
  ProcessResult run(const Translation& translation, const TemporaryFolder& folder,
                    const std::string& phase, std::vector<std::string> for_preprocessor) const {
    write_file(folder / "unit.cu", translation.header + translation.body);
    write_file(folder / "first/assert.h", assert_header);
    for_preprocessor.push_back("-I" + folder / "first");
    for (const std::string& include_folder : translation.include_folders) {
      for_preprocessor.push_back("-I" + include_folder);
    }
    if (translation.torch_stands_in) {
      for (const EmbeddedFile& file : torch_stand_ins()) {
        write_file(folder / "last/" + std::string(file.name), file.contents);
      }
      for_preprocessor.push_back("-I" + folder / "last");
    }
    std::vector<std::string> command = {program_,
                                        phase,
                                        "-w",
                                        "--expt-relaxed-constexpr",
                                        "--extended-lambda",
                                        "--allow-unsupported-compiler",
                                        "-Xcompiler",
                                        fmt::format(R"("@{}")", folder / "options"),
                                        "-o",
                                        folder / "output",
                                        folder / "unit.cu"};
    if (addresses_ == SharedAddresses::as_nvrtc) {
      command.insert(command.end(), {"-Xcicc", "--sharedmem32=0"});
    }
    for (const std::string& option : translation.options) {
      const bool is_macro = option.starts_with("-D") || option.starts_with("-U");
      (is_macro ? for_preprocessor : command).push_back(option);
    }
    std::string lines;
    for (const std::string& option : for_preprocessor) {
      lines += option_line(option);
    }
    write_file(folder / "options", lines);
    return run_process(command);
  }

  std::string program_;
  SharedAddresses addresses_;
};

}  // namespace

std::unique_ptr<Compiler> open_nvcc(const Toolkit& toolkit, SharedAddresses addresses) {
  return std::make_unique<Nvcc>(toolkit.nvcc, addresses);
}

}  // namespace numoracle::compile
