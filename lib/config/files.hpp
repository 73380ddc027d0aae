// The files that a campaign's config reads: from the disk, or as a bundle kept them.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "config/excerpt.hpp"
#include "support/json.hpp"

namespace numoracle::config {

class ConfigFiles {
 public:
  // Reads from the disk, and keeps what it read.
  ConfigFiles();

  // Reads only what an earlier object kept.
  static ConfigFiles from_json(const json::Value& kept);
  json::Value to_json() const;

  const std::string& read(const std::string& path, std::size_t limit);

  // Reads the file that a string in a config names. An error gives the place of the string.
  const std::string& read(const json::Value& name, std::size_t limit);

  struct Tensors {
    TensorFile file;
    std::string digest;  // It is empty until keep_only() has chosen the elements.
  };

  // Opens the tensor file that a string in a config names, once for all the kernels that name it.
  const Tensors& tensors(const json::Value& name);

  // Closes the tensor files, and keeps only the elements that are used of them.
  bool has_whole_tensor_files() const;
  void keep_only(const UsedElements& used);

  // Gives the traces of a subject's reference, which `make` is asked for once.
  const json::Value& trace(const std::string& subject, const std::function<json::Value()>& make);

  // Gives the place where a path leads through symbolic links, so that `..` in that file means what
  // its author saw. A path with no link in it stays as it is written.
  std::string follow_links(const std::string& path);

  // Makes a path absolute, from the folder in which the config was first read.
  std::string absolute(const std::string& path) const;

 private:
  std::string working_folder_;
  std::map<std::string, std::string> contents_;
  std::map<std::string, std::string> links_;
  std::map<std::string, json::Value> excerpts_;
  std::map<std::string, json::Value> traces_;
  std::map<std::string, Tensors> tensors_;
  bool sealed_ = false;
};

// A path in a config is relative to the file that holds it.
std::string path_in(const std::string& config_file, std::string path);
std::string path_of(const json::Value& name);

}  // namespace numoracle::config
