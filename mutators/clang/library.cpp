#include "mutators/clang/library.hpp"

#include <cstdlib>
#include <vector>

#include "mutators/analyse.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/shared_library.hpp"

namespace numoracle::mutators {
namespace {

constexpr int oldest_version = 19;
constexpr int newest_version = 30;  // It only limits the file names that are tried.

struct Loaded {
  Libclang about;
  clang::Api api;
};

std::vector<std::string> candidates() {
  if (const char* chosen = std::getenv("NUMORACLE_LIBCLANG")) {
    return {chosen};
  }
  std::vector<std::string> paths;
  if (const char* prefix = std::getenv("CONDA_PREFIX")) {
    paths.push_back(
        fmt::format("{}/lib/libclang.so.13", prefix));  // Every version since 13 has this name.
  }
  for (int version = newest_version; version >= oldest_version; --version) {
    paths.push_back(fmt::format("/usr/lib/llvm-{0}/lib/libclang-{0}.so.1", version));
    paths.push_back(fmt::format("/usr/lib64/libclang.so.{}.1", version));
    paths.push_back(fmt::format("/usr/lib/libclang.so.{}.1", version));
  }
  paths.emplace_back(NUMORACLE_LIBCLANG_FOLDER "/libclang.so");
  return paths;
}

// The number in "Debian clang version 22.1.8".
int version_of(const SharedLibrary& library) {
  decltype(&clang_getClangVersion) get_version = nullptr;
  decltype(&clang_getCString) get_text = nullptr;
  decltype(&clang_disposeString) dispose = nullptr;
  library.bind(get_version, "clang_getClangVersion");
  library.bind(get_text, "clang_getCString");
  library.bind(dispose, "clang_disposeString");
  const CXString string = get_version();
  const std::string text = get_text(string);
  dispose(string);
  constexpr std::string_view word = "version ";
  const std::size_t at = text.find(word);
  return at == std::string::npos ? 0 : std::strtol(&text[at + word.size()], nullptr, 10);
}

std::string resource_folder(const Libclang& about) {
  const std::string own = fmt::format("clang/{}", about.version);
  for (const std::string& folder : {path_beside(about.path, own), "/usr/lib/" + own}) {
    if (file_exists(folder + "/include/__clang_cuda_runtime_wrapper.h")) {
      return folder;
    }
  }
  throw EnvironmentError(
      "{0} lacks clang's own headers, in {1}/include beside it; install them (Debian: "
      "libclang-common-{2}-dev; conda: clang-{2})",
      about.path, own, about.version);
}

Loaded load() {
  std::string passed_over;
  for (const std::string& path : candidates()) {
    const std::optional<SharedLibrary> library = SharedLibrary::open({path});
    if (!library) {
      continue;
    }
    Loaded loaded{.about = {path, version_of(*library)}};
    if (loaded.about.version < oldest_version) {
      passed_over = fmt::format(" ({} is version {})", path, loaded.about.version);
      continue;
    }
#define NUMORACLE_BIND(name) library->bind(loaded.api.name, "clang_" #name);
    NUMORACLE_CLANG_FUNCTIONS(NUMORACLE_BIND)
    if (loaded.about.version >= 20) {
      NUMORACLE_BIND(visitCXXBaseClasses)
      NUMORACLE_BIND(getOffsetOfBase)
    }
#undef NUMORACLE_BIND
    loaded.api.resource_folder = resource_folder(loaded.about);
    return loaded;
  }
  if (const char* chosen = std::getenv("NUMORACLE_LIBCLANG"); chosen && passed_over.empty()) {
    passed_over = fmt::format(" (NUMORACLE_LIBCLANG names {}, which does not load)", chosen);
  }
  throw EnvironmentError(
      "reading CUDA source needs libclang {} or later, and none was found{}; install it (Debian: "
      "libclang-22-dev) or set NUMORACLE_LIBCLANG to its path",
      oldest_version, passed_over);
}

const Loaded& loaded() {
  static const Loaded once = load();
  return once;
}

}  // namespace

const Libclang& libclang() {
  return loaded().about;
}

const clang::Api& clang::api() {
  return loaded().api;
}

std::string clang::take(CXString string) {
  const char* characters = api().getCString(string);
  std::string text = characters == nullptr ? "" : characters;
  api().disposeString(string);
  return text;
}

}  // namespace numoracle::mutators
