#include "compile/flag_table.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "support/text.hpp"

namespace numoracle::compile {
namespace {

constexpr std::pair<FlagRole, std::string_view> flag_names[] = {
    {FlagRole::define, "D define-macro"},
    {FlagRole::undefine, "U undefine-macro"},
    {FlagRole::include_folder, "I include-path"},
    {FlagRole::system_folder, "isystem system-include"},
    {FlagRole::pre_include, "include pre-include"},
    {FlagRole::options_file, "optf options-file"},
    {FlagRole::host_flags, "Xcompiler compiler-options"},
    {FlagRole::assembler_flags, "Xptxas ptxas-options"},
    {FlagRole::architecture, "arch gpu-architecture"},
    {FlagRole::code, "code gpu-code"},
    {FlagRole::gencode, "gencode generate-code"},
    {FlagRole::device_switch, "use_fast_math restrict extra-device-vectorization"},
    {FlagRole::device_boolean, "ftz prec-div prec-sqrt fmad"},
    {FlagRole::standard, "std"},
    {FlagRole::device_debug, "G device-debug"},
    {FlagRole::unrelated_with_value,
     "Xlinker linker-options Xcudafe Xfatbin Xnvlink nvlink-options Xarchive ccbin "
     "compiler-bindir x o output-file odir output-directory L library-path l library MF MT "
     "dependency-output dependency-target-name t threads split-compile maxrregcount rdc "
     "relocatable-device-code cudart cudadevrt Werror diag-suppress diag-warn diag-error "
     "default-stream compress-mode optimize static-global-template-stub keep-dir machine "
     "ftemplate-depth ftemplate-backtrace-limit frandom-seed device-entity-has-hidden-visibility "
     "archive-options archiver-binary arbin libdevice-directory ldir target-directory target-dir "
     "optimization-info opt-info Ofast-compile Ofc dopt split-compile-extended time "
     "fdevice-time-trace host-linker-script hls brief-diagnostics brief-diag jump-table-density "
     "jtd device-stack-protector"},
    {FlagRole::unrelated,
     "c compile dc device-c dw dlto ptx cubin fatbin shared g debug lineinfo "
     "generate-line-info w disable-warnings v verbose keep save-temps pthread m64 MD MMD MP "
     "generate-dependencies-with-compile res-usage resource-usage expt-relaxed-constexpr "
     "expt-extended-lambda extended-lambda forward-unknown-to-host-compiler "
     "forward-unknown-to-host-linker forward-unknown-opts allow-unsupported-compiler "
     "source-in-ptx src-in-ptx no-compress Wno-deprecated-gpu-targets Wno-deprecated-declarations "
     "device-w device-link dlink no-device-link nodlink dlink-time-opt lto gen-opt-lto profile pg "
     "generate-nonsystem-dependencies-with-compile generate-dependency-targets objdir-as-tempdir "
     "objtemp use-local-env no-exceptions noeh no-host-device-initializer-list nohdinitlist "
     "no-host-device-move-forward nohdmoveforward keep-device-functions Wreorder "
     "Wdefault-stream-launch Wmissing-launch-bounds Wext-lambda-captures-this display-error-number "
     "err-no no-display-error-number no-err-no extensible-whole-program ewp relocatable-ptx "
     "reloc-ptx jobserver"},
};

bool opens_with_any(std::string_view word, std::string_view prefixes) {
  return std::ranges::any_of(split(prefixes, ' '),
                             [&](const std::string& prefix) { return word.starts_with(prefix); });
}

}  // namespace

std::optional<FlagRole> role_of(std::string_view name) {
  static const auto roles = [] {
    std::map<std::string, FlagRole, std::less<>> by_name;
    for (const auto& [role, names] : flag_names) {
      for (const std::string& spelling : split(names, ' ')) {
        by_name[spelling] = role;
      }
    }
    return by_name;
  }();
  const auto found = roles.find(name);
  return found == roles.end() ? std::nullopt : std::optional(found->second);
}

bool takes_value(FlagRole role) {
  return role != FlagRole::device_switch && role != FlagRole::device_debug &&
         role != FlagRole::unrelated;
}

bool has_host_form(std::string_view word) {
  return opens_with_any(word, "-O -W -L -l -m -f") || is_harmless_host_flag(word);
}

bool is_harmless_host_flag(std::string_view word) {
  const bool is_level =
      word == "-O" || word == "-Ofast" || (word.size() == 3 && word.starts_with("-O"));
  // These are a count of threads, as in -t4, and a level of debugging, as in -g3.
  const bool is_count = opens_with_any(word, "-t -g") &&
                        word.find_first_not_of("0123456789", 2) == std::string_view::npos;
  return is_level || is_count ||
         opens_with_any(word,
                        "-W -L -l -march= -mtune= -mcpu= -mavx -msse -mfma -mf16c -fPI -fpi "
                        "-fopenmp -fvisibility -fdiagnostics- -fstack-protector -fexceptions "
                        "-fno-strict-aliasing -fno-omit-frame-pointer -fwrapv -flto "
                        "-ffunction-sections -fdata-sections -fno-fast-math -ggdb -pipe -pedantic "
                        "-rdynamic");
}

bool changes_types(std::string_view word) {
  return opens_with_any(word, "-funsigned-char -fno-signed-char -fshort- -fpack-struct");
}

bool resembles_device_flag(std::string_view word) {
  const std::string lower = lower_case(word);
  const auto has = [&](const char* part) { return lower.find(part) != std::string::npos; };
  // No flag of GCC's or Clang's takes `true` or `false`.
  if (has("fmad") || has("ftz") || has("=true") || has("=false") || (has("fast") && has("math"))) {
    return true;
  }
  return std::ranges::is_permutation(lower, std::string_view("-fmad")) ||
         std::ranges::is_permutation(lower, std::string_view("-ftz"));
}

std::string suggest_flag(std::string_view name) {
  std::vector<std::string> choices;
  for (const auto& [role, names] : flag_names) {
    if (role == FlagRole::device_switch || role == FlagRole::device_boolean ||
        role == FlagRole::standard) {
      for (const std::string& spelling : split(names, ' ')) {
        choices.push_back("--" + spelling);
      }
    }
  }
  return suggestion("--" + std::string(name), choices);
}

}  // namespace numoracle::compile
