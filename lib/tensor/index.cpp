// The index of a sharded checkpoint, such as model.safetensors.index.json. Its "weight_map" names
// the file that holds each tensor.
#include <filesystem>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/text.hpp"
#include "tensor/readers.hpp"

namespace numoracle::readers {
namespace {

// A model hub's cache links each file of a folder to a blob elsewhere, so the shards lie beside the
// link. A link that someone made to the index alone has them beside its target.
std::string shard_path(const std::string& index, const std::string& shard) {
  namespace fs = std::filesystem;
  const fs::path beside_link = fs::path(index).parent_path() / shard;
  std::error_code ignored;
  const fs::path beside_target = fs::canonical(index, ignored).parent_path() / shard;
  return !file_exists(beside_link) && file_exists(beside_target) ? beside_target : beside_link;
}

// A shard's tensors by name, or why it could not be opened.
struct OpenedShard {
  std::map<std::string, StoredTensor> tensors;
  std::optional<std::string> fault;
};

}  // namespace

bool is_index(std::string_view text) {
  // Besides white space, this passes over a byte order mark and the zero bytes of UTF-16.
  using namespace std::string_view_literals;
  const std::size_t first = text.find_first_not_of(" \t\r\n\0\xEF\xBB\xBF\xFE\xFF"sv);
  const bool has_length_prefix = text.size() > 8 && text[8] == '{' && first != 8;
  return first != text.npos && text[first] == '{' && !has_length_prefix;
}

TensorFile read_index(std::string_view text, const std::string& path,
                      const std::function<TensorFile(const std::string&)>& open_shard) {
  if (text.size() > max_header_bytes) {
    throw InputError("{}: an index may have {} MiB at most", path, max_header_bytes >> 20);
  }
  const json::Value index = json::parse(decode_text(text, path), path);
  const json::Value* places = index.find("weight_map");
  if (places == nullptr) {
    index.fail("this JSON has no \"weight_map\", so it is not the index of a sharded checkpoint");
  }
  require_few_tensors(places->object().size(), path);

  TensorFile result{.name = path};
  std::map<std::string, OpenedShard> shards;
  for (const auto& [key, place] : places->object()) {
    const auto [entry, is_new] = shards.try_emplace(place.string());
    OpenedShard& shard = entry->second;
    if (is_new) {
      try {
        for (const StoredTensor& tensor : open_shard(shard_path(path, place.string())).tensors) {
          shard.tensors.emplace(tensor.key, tensor);
        }
      } catch (const InputError& error) {
        shard.fault = error.what();
      }
    }
    // People fetch only the shards that they need, so a lost one matters only if it is used.
    if (const auto found = shard.tensors.find(key); found != shard.tensors.end()) {
      result.tensors.push_back(found->second);
    } else {
      const std::string cause = shard.fault.value_or("that shard has no such tensor");
      result.tensors.push_back({.key = key,
                                .origin = fmt::format("{}:{}", path, key),
                                .fault = fmt::format("{}: '{}' should be in {}, but {}",
                                                     place.place(), key, place.string(), cause)});
    }
  }
  return result;
}

}  // namespace numoracle::readers
