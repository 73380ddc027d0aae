#include "config/files.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "support/error.hpp"
#include "support/files.hpp"

namespace numoracle::config {
namespace {

json::Value encode_contents(const std::string& bytes) {
  if (std::ranges::all_of(bytes, [](unsigned char byte) { return byte > 0 && byte < 0x80; })) {
    return json::Object{{"text", bytes}};
  }
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const unsigned char byte : bytes) {
    hex += digits[byte / 16];
    hex += digits[byte % 16];
  }
  return json::Object{{"hex", std::move(hex)}};
}

std::string decode_contents(const json::Value& contents) {
  if (const json::Value* text = contents.find("text")) {
    return text->string();
  }
  const std::string& hex = contents.at("hex").string();
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    unsigned char byte = 0;
    const char* end = hex.data() + at + 2;
    if (at + 2 > hex.size() || std::from_chars(&hex[at], end, byte, 16).ptr != end) {
      contents.fail("this embedded file is damaged");
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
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
  return json::Object{{"working_folder", working_folder_},
                      {"contents", std::move(contents)},
                      {"links", std::move(links)}};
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
