#include "frontends/cuda/build_settings.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>

#include "compile/flags.hpp"
#include "config/expression.hpp"
#include "frontends/cuda/launches.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::frontends {
namespace {

using compile::AnalysisRequest;

// Of a build system's flags, only those that change device code are taken.
bool changes_device_code(std::string_view name) {
  constexpr std::string_view names[] = {"use_fast_math", "fmad",      "ftz",
                                        "prec-div",      "prec-sqrt", "std"};
  return std::ranges::count(names, name) > 0;
}

// Walks nvcc's arguments, whose values may be attached, follow "=", or be the next word.
class Words {
 public:
  explicit Words(std::vector<std::string> words) : words_(std::move(words)) {}

  bool done() const { return at_ >= words_.size(); }
  const std::string& take() { return words_[at_++]; }

  std::optional<std::string> take_value(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      const std::string& word = words_[at_];
      if (word == name && at_ + 1 < words_.size()) {
        ++at_;
        return take();
      }
      if (word.starts_with(name) && word.size() > name.size() &&
          (word[name.size()] == '=' || name == "-I" || name == "-D" || name == "-U")) {
        return take().substr(name.size() + (word[name.size()] == '=' ? 1 : 0));
      }
    }
    return std::nullopt;
  }

 private:
  std::vector<std::string> words_;
  std::size_t at_ = 0;
};

// The first architecture that the text names, as in "arch=compute_80,code=sm_80".
std::optional<int> architecture_in(const std::string& text) {
  const std::size_t underscore = text.find('_');
  const long number = underscore == text.npos ? 0 : std::strtol(&text[underscore + 1], nullptr, 10);
  return number > 0 ? std::optional<int>(number) : std::nullopt;
}

enum class OtherFlags { keep, drop };

// nvcc reads "A=1,B" as two macros. Other compilers do not, so "N=2,3" and "T=pair<a,b>" stay one.
std::vector<std::string> macros_in(const std::string& list) {
  const std::vector<std::string> parts = split(list, ',');
  const auto is_macro = [](const std::string& part) {
    return !part.empty() &&
           (std::isalpha(static_cast<unsigned char>(part[0])) != 0 || part[0] == '_') &&
           !part.ends_with('\\') && std::ranges::count(part, '"') % 2 == 0 &&
           std::ranges::count(part, '(') == std::ranges::count(part, ')') &&
           std::ranges::count(part, '<') == std::ranges::count(part, '>');
  };
  return std::ranges::all_of(parts, is_macro) ? parts : std::vector{list};
}

// The same for paths, relative to `folder`, of which one may hold a comma itself.
std::vector<std::string> paths_in(const std::string& list, const std::string& folder) {
  return file_exists(path_beside(folder + "/", list)) ? std::vector{list} : split(list, ',');
}

// Whether the next flag was one for the preprocessor.
bool take_preprocessor_flag(Words& words, const std::string& folder, AnalysisRequest& request) {
  const auto located = [&](const std::string& path) {
    return absolute_path(path_beside(folder + "/", path));
  };
  if (const auto folders =
          words.take_value({"-I", "-isystem", "--include-path", "--system-include"})) {
    std::ranges::transform(paths_in(*folders, folder), std::back_inserter(request.include_folders),
                           located);
  } else if (const auto headers = words.take_value({"-include", "--pre-include"})) {
    for (const std::string& header : paths_in(*headers, folder)) {
      request.pre_included.push_back(file_exists(located(header)) ? located(header) : header);
    }
  } else if (const auto macros = words.take_value({"-D", "--define-macro"})) {
    std::ranges::move(macros_in(*macros), std::back_inserter(request.defines));
  } else if (const auto names = words.take_value({"-U", "--undefine-macro"})) {
    for (const std::string& name : macros_in(*names)) {
      request.flags.push_back("-U" + name);
    }
  } else {
    return false;
  }
  return true;
}

// The host compiler preprocesses the device's code too.
void take_host_flags(std::string list, const std::string& folder, AnalysisRequest& request) {
  std::ranges::replace(list, ',', ' ');
  for (Words words(split_command(list)); !words.done();) {
    if (!take_preprocessor_flag(words, folder, request)) {
      words.take();
    }
  }
}

// Paths are relative to `folder`.
void take_flags(Words words, const std::string& folder, OtherFlags others, AnalysisRequest& request,
                int depth = 0) {
  while (!words.done()) {
    if (take_preprocessor_flag(words, folder, request)) {
      continue;
    }
    if (const auto list = words.take_value({"-Xcompiler", "--compiler-options"})) {
      take_host_flags(*list, folder, request);
    } else if (const auto target = words.take_value(
                   {"-arch", "--gpu-architecture", "-gencode", "--generate-code"})) {
      // Of several, the newest: it has the code paths that current GPUs run.
      request.architecture = std::max(request.architecture, architecture_in(*target).value_or(0));
    } else if (const auto file = words.take_value({"--options-file", "-optf"});
               file && depth == 0) {
      const std::string text = read_text(path_beside(folder + "/", *file));
      take_flags(Words(split_command(text)), folder, others, request, depth + 1);
    } else if (!words.done()) {
      std::string flag = words.take();
      const std::size_t start = std::min(flag.find_first_not_of('-'), flag.size());
      const std::string name = flag.substr(start, flag.find('=') - start);
      if (start > 0 && changes_device_code(name)) {
        const bool value_follows = name != "use_fast_math" && flag.find('=') == flag.npos;
        request.flags.push_back(value_follows && !words.done() ? flag + "=" + words.take() : flag);
      } else if (others == OtherFlags::keep) {
        request.flags.push_back(std::move(flag));
      }
    }
  }
}

void take_compile_command(const json::Value& name, AnalysisRequest& request) {
  constexpr std::size_t limit = std::size_t{256} << 20;
  const std::string path = config::path_of(name);
  if (!file_exists(path)) {
    name.fail(fmt::format("{}: there is no such file", path));
  }
  const json::Value database = json::parse(decode_text(read_file(path, limit), path), path);
  for (const json::Value& entry : database.array()) {
    const std::string folder = path_beside(path, entry.at("directory").string());
    std::error_code missing;
    if (std::filesystem::equivalent(path_beside(folder + "/", entry.at("file").string()),
                                    request.source, missing)) {
      const json::Value* arguments = entry.find("arguments");
      const Words words(arguments != nullptr ? arguments->strings()
                                             : split_command(entry.at("command").string()));
      take_flags(words, folder, OtherFlags::drop, request);
      return;
    }
  }
  name.fail(fmt::format("{} has no entry for {}", path, request.source));
}

}  // namespace

std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char letter = command[at];
    if (quote == 0 && (letter == ' ' || letter == '\t' || letter == '\n')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) {
      words.emplace_back();
    }
    if (letter == '\\' && quote != '\'' && at + 1 < command.size()) {
      words.back() += command[++at];
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else {
      words.back() += letter;
    }
  }
  return words;
}

AnalysisRequest read_build_settings(const config::SubjectConfig& subject,
                                    const config::Implementation& implementation,
                                    const CudaSettings& launch) {
  const json::Value& settings = implementation.keys;
  AnalysisRequest request{.subject = subject.name, .architecture = 0};
  const json::Value& source = settings.at("source");
  request.source = absolute_path(config::path_of(source));
  if (!launch.revision && !file_exists(request.source)) {
    source.fail(fmt::format("{}: there is no such file", config::path_of(source)));
  }
  request.kernels = launched_kernels(subject, launch);
  if (const json::Value* folders = settings.find("include")) {
    for (const json::Value& folder : folders->array()) {
      if (!file_exists(config::path_of(folder))) {
        folder.fail(fmt::format("{}: there is no such folder", config::path_of(folder)));
      }
      request.include_folders.push_back(absolute_path(config::path_of(folder)));
    }
  }
  if (const json::Value* database = settings.find("compile_commands")) {
    take_compile_command(*database, request);
  }
  if (const json::Value* flags = settings.find("flags")) {
    const std::string folder = absolute_path(path_beside(flags->file(), "."));
    take_flags(Words(flags->strings()), folder, OtherFlags::keep, request);
    try {
      compile::device_options({}, request.flags);
    } catch (const InputError& error) {
      flags->fail(error.what());
    }
  }
  if (const json::Value* defines = settings.find("defines")) {
    for (const std::string& define : defines->strings()) {
      const std::size_t value = std::min(define.find('='), define.size());
      request.defines.push_back(define.substr(0, value) +
                                config::substitute(define.substr(value), launch.type_spellings));
    }
  }
  if (const json::Value* architecture = settings.find("architecture")) {
    request.architecture = config::read_target(*architecture).architecture;
  } else if (request.architecture == 0) {
    request.architecture =
        std::max(AnalysisRequest().architecture, subject.min_architecture.architecture);
  }
  return request;
}

}  // namespace numoracle::frontends
