#include "launcher/host_source.hpp"

#include <algorithm>
#include <filesystem>

#include "compile/flags.hpp"
#include "compile/nvcc_command.hpp"
#include "compile/source.hpp"
#include "compile/toolkit.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::launcher {
namespace {

using Path = std::filesystem::path;

bool lies_in(const Path& path, const Path& folder) {
  return path.string().starts_with((folder / "").string());
}

bool is_of_toolkit(const std::string& path) {
  return std::ranges::any_of(compile::toolkit().include_folders, [&](const std::string& folder) {
    return lies_in(real_path(path), real_path(folder));
  });
}

// A name keeps each "..", since the folder before it must exist wherever the files are unpacked.
bool stays_inside(const Path& name) {
  int depth = 0;
  for (const Path& part : name) {
    depth += part == ".." ? -1 : part == "." ? 0 : 1;
    if (depth < 0) {
      return false;
    }
  }
  return name.is_relative();
}

// Gives the deepest folder that none of the paths leaves, even on its way.
Path folder_of_all(const std::vector<std::string>& paths) {
  Path folder = Path(paths.front()).parent_path();
  const auto holds = [&](const std::string& path) {
    return lies_in(path, folder) && stays_inside(Path(path).lexically_relative(folder));
  };
  while (folder.has_relative_path() && !std::ranges::all_of(paths, holds)) {
    folder = folder.parent_path();
  }
  return folder;
}

// `locate` gives the name by which to include a file that has an absolute path.
template <typename Locate>
std::string text_with_call(const compile::AnalysisRequest& request, Locate locate) {
  std::string text;
  for (const std::string& header : request.pre_included) {
    text += compile::include_line(header.starts_with('/') ? locate(header) : header);
  }
  // nvcc cannot read UTF-16, so such a file is given to it as it was decoded.
  const bool is_wide = read_file(request.source).find('\0') != std::string::npos;
  text +=
      is_wide ? read_text(request.source) + "\n" : compile::include_line(locate(request.source));
  return text + compile::headers_of_types_in(request.call) + request.call;
}

std::vector<std::string> files_read(const compile::AnalysisRequest& request,
                                    const std::vector<std::string>& include_folders) {
  const TemporaryFolder folder;
  write_file(folder / "call.cu", text_with_call(request, std::identity()));
  const compile::Unit settings{
      .defines = request.defines, .flags = request.flags, .target = request.target};
  const ProcessResult result =
      compile::run_nvcc({.arguments = {"-MM", folder / "call.cu", "-o", folder / "call.d"},
                         .options = compile::device_options(settings, {}),
                         .include_folders = include_folders},
                        folder);
  if (result.status != 0) {
    compile::fail_to_build(result, folder.path());
  }
  std::vector<std::string> paths = {request.source};
  for (const std::string& path : compile::prerequisites(read_file(folder / "call.d"))) {
    // nvcc also lists the names that #line gives.
    if (!path.starts_with(folder.path()) && file_exists(path) && !is_of_toolkit(path)) {
      paths.push_back(std::filesystem::absolute(path));
    }
  }
  return paths;
}

}  // namespace

HostSource gather_host_source(const compile::AnalysisRequest& request,
                              compile::Dependencies& dependencies) {
  std::vector<std::string> folders = request.include_folders;
  if (read_file(request.source).find('\0') != std::string::npos) {
    folders.insert(folders.begin(), Path(request.source).parent_path());
  }
  const std::vector<std::string> paths = files_read(request, folders);
  std::erase_if(folders, [&](const std::string& folder) {
    return std::ranges::none_of(paths, [&](const auto& path) { return lies_in(path, folder); });
  });
  std::vector<std::string> places = paths;
  for (const std::string& folder : folders) {
    places.push_back(Path(folder) / ".");
  }
  const Path root = folder_of_all(places);
  const auto name_of = [&](const std::string& path) {
    return Path(path).lexically_relative(root).string();
  };
  HostSource source;
  for (const std::string& path : paths) {
    const std::string& bytes = source.files[name_of(path)] = read_file(path);
    dependencies.add_file(path, bytes);
  }
  std::ranges::transform(folders, std::back_inserter(source.include_folders), name_of);
  source.text = text_with_call(request, [&](const std::string& path) {
    return source.files.contains(name_of(path)) ? "files/" + name_of(path) : path;
  });
  return source;
}

std::vector<std::string> unpack(const HostSource& source, const TemporaryFolder& folder) {
  for (const auto& [name, bytes] : source.files) {
    write_file(folder / "files/" + name, bytes);
  }
  std::vector<std::string> folders = source.include_folders;
  for (std::string& name : folders) {
    name.insert(0, folder / "files/");
  }
  return folders;
}

json::Value to_json(const HostSource& source) {
  json::Object files;
  for (const auto& [name, bytes] : source.files) {
    files.emplace_back(name, compile::bytes_to_text(bytes));
  }
  return json::Object{{"files", std::move(files)},
                      {"include_folders", source.include_folders},
                      {"text", source.text}};
}

HostSource host_source_from_json(const json::Value& value) {
  HostSource source{.include_folders = value.at("include_folders").strings(),
                    .text = value.at("text").string()};
  for (const auto& [name, text] : value.at("files").object()) {
    if (!stays_inside(name)) {
      text.fail(fmt::format("this is damaged: the file '{}' lies outside its folder", name));
    }
    source.files[name] = compile::text_to_bytes(text);
  }
  return source;
}

}  // namespace numoracle::launcher
