#include "config/excerpt.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "config/expression.hpp"
#include "config/hex.hpp"
#include "support/error.hpp"

namespace numoracle::config {
namespace {

// These are in the order of StoredType::Kind.
constexpr std::array<std::string_view, 4> stored_kinds{"unsupported", "format", "bits", "nibbles"};

std::vector<inputs::ElementRun> joined(const std::set<inputs::ElementRun>& runs) {
  std::vector<inputs::ElementRun> apart;
  for (const inputs::ElementRun& run : runs) {
    if (apart.empty() || apart.back().end < run.begin) {
      apart.push_back(run);
    }
    apart.back().end = std::max(apart.back().end, run.end);
  }
  return apart;
}

// Gives the elements as they are stored, but row-major and little-endian.
Tensor stored_elements(StoredTensor tensor) {
  for (const Format format : {Format::u8, Format::f16, Format::i32, Format::i64}) {
    if (info(format).bytes == tensor.type.bytes) {
      tensor.type = stored_type(format);
    }
  }
  return tensor.load();
}

void add_elements(const StoredTensor& tensor, const std::set<inputs::ElementRun>& runs,
                  json::Value& entry) {
  const Tensor elements = stored_elements(tensor);
  const std::size_t width = tensor.type.bytes;
  json::Array bounds;
  std::string hex;
  for (const auto& [begin, end] : joined(runs)) {
    bounds.insert(bounds.end(), {begin, end});
    append_hex(elements.bytes().subspan(begin * width, (end - begin) * width), hex);
  }
  entry.set("runs", std::move(bounds));
  entry.set("hex", std::move(hex));
}

StoredType stored_type_from_json(const json::Value& entry) {
  const auto* kind = std::ranges::find(stored_kinds, entry.at("kind").string());
  if (kind == stored_kinds.end()) {
    entry.fail("this embedded tensor is damaged");
  }
  return {entry.at("type").string(), static_cast<StoredType::Kind>(kind - stored_kinds.begin()),
          static_cast<std::size_t>(Formula(entry.at("bytes")).integer({}, 0, INT64_MAX)),
          read_format(entry.at("format"))};
}

// The system gives calloc() a large block as pages that take no memory until they are written.
SharedBytes elements_from_json(const json::Value& entry, const StoredTensor& tensor) {
  const std::int64_t count = element_count(tensor.shape);
  const std::size_t width = tensor.type.bytes;
  const bool is_bits = tensor.type.kind == StoredType::Kind::bits;
  if (is_bits ? width != 1 && width != 2 : width != info(tensor.type.format).bytes) {
    entry.fail("this embedded tensor is damaged");
  }
  const std::shared_ptr<void> block(std::calloc(count + 1, width), std::free);
  if (!block) {
    throw EnvironmentError("{}: there is no memory for this tensor", tensor.origin);
  }
  auto* elements = static_cast<std::byte*>(block.get());
  const std::string bytes = bytes_from_hex(entry.at("hex"));
  const json::Array& bounds = entry.at("runs").array();
  std::size_t done = 0;
  for (std::size_t i = 0; i + 1 < bounds.size() && done <= bytes.size(); i += 2) {
    const std::int64_t begin = Formula(bounds[i]).integer({}, 0, count);
    const std::size_t size = (Formula(bounds[i + 1]).integer({}, begin, count) - begin) * width;
    std::memcpy(elements + begin * width, bytes.data() + done, std::min(size, bytes.size() - done));
    done += size;
  }
  if (done != bytes.size()) {
    entry.fail("this embedded tensor is damaged");
  }
  return {{elements, count * width}, block};
}

}  // namespace

json::Value make_excerpt(const TensorFile& file, const UsedElements& used) {
  json::Array entries;
  for (const StoredTensor& tensor : file.tensors) {
    json::Value& entry = entries.emplace_back(
        json::Object{{"key", tensor.key},
                     {"type", tensor.type.name},
                     {"kind", stored_kinds.at(static_cast<std::size_t>(tensor.type.kind))},
                     {"bytes", tensor.type.bytes},
                     {"format", name_of(tensor.type.format)},
                     {"shape", json::Array(tensor.shape.begin(), tensor.shape.end())}});
    if (tensor.fault) {
      entry.set("fault", *tensor.fault);
    }
    if (const auto runs = used.find(tensor.origin); runs != used.end()) {
      add_elements(tensor, runs->second, entry);
    }
  }
  return entries;
}

TensorFile open_excerpt(const json::Value& excerpt, const std::string& name) {
  TensorFile file{.name = name};
  for (const json::Value& entry : excerpt.array()) {
    StoredTensor& tensor = file.tensors.emplace_back();
    tensor.key = entry.at("key").string();
    tensor.origin = tensor.key.empty() ? name : name + ":" + tensor.key;
    tensor.type = stored_type_from_json(entry);
    for (const json::Value& extent : entry.at("shape").array()) {
      tensor.shape.push_back(extent.integer());
    }
    if (const json::Value* fault = entry.find("fault")) {
      tensor.fault = fault->string();
    }
    if (entry.find("runs") != nullptr) {
      tensor.read = [elements = elements_from_json(entry, tensor)] { return elements; };
    } else {
      tensor.read = [origin = tensor.origin]() -> SharedBytes {
        throw InputError("{}: the bundle does not hold this tensor", origin);
      };
    }
  }
  return file;
}

}  // namespace numoracle::config
