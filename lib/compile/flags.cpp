#include "compile/flags.hpp"

#include <algorithm>
#include <map>

#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::compile {
namespace {

// Names, without their dashes.
struct KnownFlags {
  std::vector<std::string> switches =
      split("use_fast_math restrict extra-device-vectorization", ' ');
  std::vector<std::string> settings = split("ftz prec-div prec-sqrt fmad std", ' ');
  std::vector<std::string> targets = split("arch gpu-architecture gencode generate-code code", ' ');
  std::vector<std::string> ignored_with_value = split(
      "Xcompiler compiler-options Xptxas ptxas-options Xlinker linker-options Xcudafe Xfatbin "
      "Xnvlink ccbin compiler-bindir x o output-file I include-path isystem system-include L l "
      "MF MT t threads split-compile maxrregcount rdc relocatable-device-code cudart Werror "
      "diag-suppress diag-warn diag-error default-stream compress-mode optimize options-file "
      "dependency-output static-global-template-stub",
      ' ');
  std::vector<std::string> ignored = split(
      "c compile dc dw dlto ptx cubin shared g G debug device-debug lineinfo generate-line-info w "
      "v verbose keep pthread m64 MD MMD MP res-usage resource-usage expt-relaxed-constexpr "
      "expt-extended-lambda extended-lambda forward-unknown-to-host-compiler "
      "forward-unknown-to-host-linker forward-unknown-opts allow-unsupported-compiler "
      "generate-dependencies-with-compile disable-warnings source-in-ptx src-in-ptx",
      ' ');
};

bool is_listed(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

class Options {
 public:
  explicit Options(const Unit& unit) : target_("_" + std::to_string(unit.architecture)) {
    for (const std::string& define : unit.defines) {
      macros_.push_back("-D" + define);
    }
  }

  void read(const std::vector<std::string>& flags) {
    for (std::size_t i = 0; i < flags.size(); ++i) {
      const std::string next = i + 1 < flags.size() ? flags[i + 1] : "";
      i += read_flag(flags[i], next) ? 1 : 0;
    }
  }

  std::vector<std::string> list() const {
    std::vector<std::string> options = {"-arch=compute" + target_ + target_suffix_};
    options.insert(options.end(), macros_.begin(), macros_.end());
    for (const auto& [name, value] : settings_) {
      options.push_back(fmt::format("--{}{}{}", name, value.empty() ? "" : "=", value));
    }
    return options;
  }

 private:
  // Returns whether `next` was the flag's value.
  bool read_flag(const std::string& flag, const std::string& next) {
    static const KnownFlags known;
    if (flag.starts_with("-D") || flag.starts_with("-U")) {
      macros_.push_back(flag.size() == 2 ? flag + next : flag);
      return flag.size() == 2;
    }
    const std::size_t dashes = std::min(flag.find_first_not_of('-'), flag.size());
    const std::size_t equals = flag.find_first_of("= ");
    const std::string name = flag.substr(dashes, equals - dashes);
    const bool separate = equals == std::string::npos;
    const std::string value = separate ? next : flag.substr(equals + 1);
    if (is_listed(known.switches, name)) {
      settings_[name] = "";
      return false;
    }
    if (is_listed(known.settings, name)) {
      settings_[name] = value.starts_with("gnu++") ? "c" + value.substr(3) : value;
    } else if (is_listed(known.targets, name)) {
      // Instructions such as wgmma need the "a" of sm_90a.
      target_suffix_ = value.find(target_ + "a") != std::string::npos ? "a" : target_suffix_;
    } else if (!is_listed(known.ignored_with_value, name)) {
      const bool for_host = dashes == 1 && name.find_first_of("OWILlm") == 0;
      const bool for_gcc = flag.starts_with("-f") && !flag.starts_with("-ffast");
      if (!for_host && !for_gcc && !is_listed(known.ignored, name)) {
        std::vector<std::string> choices = known.switches;
        choices.insert(choices.end(), known.settings.begin(), known.settings.end());
        std::ranges::for_each(choices, [](std::string& choice) { choice.insert(0, "--"); });
        throw InputError("unknown compiler flag '{}'{}", flag, suggestion("--" + name, choices));
      }
      return false;
    }
    return separate;
  }

  std::string target_;
  std::string target_suffix_;
  std::vector<std::string> macros_;
  std::map<std::string, std::string> settings_ = {{"std", "c++17"}};
};

}  // namespace

std::vector<std::string> device_options(const Unit& unit,
                                        const std::vector<std::string>& edit_flags) {
  Options options(unit);
  options.read(unit.flags);
  options.read(edit_flags);
  return options.list();
}

}  // namespace numoracle::compile
