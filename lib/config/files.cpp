#include "config/files.hpp"

#include <algorithm>
#include <filesystem>

#include "config/hex.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace numoracle::config {
namespace {

json::Value encode_contents(const std::string& bytes) {
  if (std::ranges::all_of(bytes, [](unsigned char byte) { return byte > 0 && byte < 0x80; })) {
    return json::Object{{"text", bytes}};
  }
  std::string hex;
  append_hex(std::as_bytes(std::span(bytes)), hex);
  return json::Object{{"hex", std::move(hex)}};
}

std::string decode_contents(const json::Value& contents) {
  const json::Value* text = contents.find("text");
  return text != nullptr ? text->string() : bytes_from_hex(contents.at("hex"));
}

}  // namespace

ConfigFiles::ConfigFiles() : working_folder_(absolute_path(".")) {}

ConfigFiles ConfigFiles::from_json(const json::Value& kept) {
  ConfigFiles files;
  files.sealed_ = true;
  files.working_folder_ = kept.at("working_folder").string();
  for (const auto& [path, contents] : kept.at("contents").object()) {
    files.contents_[path] = decode_contents(contents);
  }
  if (const json::Value* links = kept.find("links")) {
    for (const auto& [path, target] : links->object()) {
      files.links_[path] = target.string();
    }
  }
  if (const json::Value* excerpts = kept.find("excerpts")) {
    files.excerpts_ = {excerpts->object().begin(), excerpts->object().end()};
  }
  if (const json::Value* traces = kept.find("traces")) {
    files.traces_ = {traces->object().begin(), traces->object().end()};
  }
  return files;
}

json::Value ConfigFiles::to_json() const {
  json::Object contents;
  for (const auto& [path, bytes] : contents_) {
    contents.emplace_back(path, encode_contents(bytes));
  }
  json::Object links;
  for (const auto& [path, target] : links_) {
    links.emplace_back(path, target);
  }
  json::Value kept = json::Object{{"working_folder", working_folder_}};
  kept.set("contents", std::move(contents));
  kept.set("links", std::move(links));
  if (!excerpts_.empty()) {
    kept.set("excerpts", json::Object(excerpts_.begin(), excerpts_.end()));
  }
  if (!traces_.empty()) {
    kept.set("traces", json::Object(traces_.begin(), traces_.end()));
  }
  return kept;
}

const std::string& ConfigFiles::read(const std::string& path, std::size_t limit) {
  if (!contents_.contains(path)) {
    if (sealed_) {
      throw InputError("{}: the bundle does not hold this file", path);
    }
    contents_.emplace(path, read_file(path, limit));
  }
  return contents_.at(path);
}

const std::string& ConfigFiles::read(const json::Value& name, std::size_t limit) {
  const std::string path = path_of(name);
  try {
    return read(path, limit);
  } catch (const InputError& error) {
    name.fail(error.what());
  }
}

const ConfigFiles::Tensors& ConfigFiles::tensors(const json::Value& name) {
  const std::string path = path_of(name);
  if (const auto open = tensors_.find(path); open != tensors_.end()) {
    return open->second;
  }
  if (const auto excerpt = excerpts_.find(path); excerpt != excerpts_.end()) {
    return tensors_[path] = {open_excerpt(excerpt->second, path), digest(excerpt->second.dump())};
  }
  try {
    // A bundle of format 1 holds the whole file.
    return tensors_[path] = {sealed_ ? TensorFile::parse(read(path, 0), path)
                                     : TensorFile::open(path)};
  } catch (const InputError& error) {
    name.fail(error.what());
  }
}

bool ConfigFiles::has_whole_tensor_files() const {
  return std::ranges::any_of(tensors_,
                             [&](const auto& open) { return !excerpts_.contains(open.first); });
}

void ConfigFiles::keep_only(const UsedElements& used) {
  for (const auto& [path, open] : tensors_) {
    excerpts_[path] = make_excerpt(open.file, used);
    contents_.erase(path);
  }
  tensors_.clear();
}

const json::Value& ConfigFiles::trace(const std::string& subject,
                                      const std::function<json::Value()>& make) {
  if (!traces_.contains(subject)) {
    if (sealed_) {
      throw InputError("the bundle holds no trace of this reference");
    }
    traces_.emplace(subject, make());
  }
  return traces_.at(subject);
}

std::string ConfigFiles::follow_links(const std::string& path) {
  if (!sealed_) {
    std::error_code error;  // Reading the file says why it cannot be found.
    const std::string target = std::filesystem::canonical(path, error).string();
    if (!error && target != absolute(path)) {
      links_[path] = target;
    }
  }
  return links_.contains(path) ? links_.at(path) : path;
}

std::string ConfigFiles::absolute(const std::string& path) const {
  return path_beside(working_folder_ + "/", path);
}

std::string path_in(const std::string& config_file, std::string path) {
  std::ranges::replace(path, '\\', '/');  // The config may have been written on Windows.
  return path_beside(config_file, path);
}

std::string path_of(const json::Value& name) {
  if (name.string().empty() || name.string().find('\0') != std::string::npos) {
    name.fail("expected the path of a file");
  }
  return path_in(name.file(), name.string());
}

}  // namespace numoracle::config
