// safetensors: the length of a JSON header in 8 bytes, the header, then the elements of every
// tensor, with no gaps.
#include <algorithm>
#include <array>

#include "support/error.hpp"
#include "support/json.hpp"
#include "tensor/readers.hpp"

namespace numoracle {
namespace {

using Kind = StoredType::Kind;

constexpr std::size_t length_bytes = 8;
constexpr std::string_view metadata_key = "__metadata__";

struct Dtype {
  std::string_view name;
  Format format;
};

// Reading takes the first row with a name, and writing the first with a format.
constexpr std::array<Dtype, 16> dtypes{{
    {"F64", Format::f64},
    {"F32", Format::f32},
    {"BF16", Format::bf16},
    {"F16", Format::f16},
    {"F8_E4M3", Format::e4m3},
    {"F8_E5M2", Format::e5m2},
    {"F8_E4M3FNUZ", Format::e4m3fnuz},
    {"F8_E5M2FNUZ", Format::e5m2fnuz},
    {"F8_E8M0", Format::e8m0},
    {"I8", Format::i8},
    {"U8", Format::u8},
    {"I32", Format::i32},
    {"I64", Format::i64},
    {"BOOL", Format::boolean},
    {"F32", Format::tf32},
    {"U8", Format::e2m1},
}};

StoredType type_named(const std::string& name) {
  for (const Dtype& dtype : dtypes) {
    if (dtype.name == name) {
      return {name, Kind::format, info(dtype.format).bytes, dtype.format};
    }
  }
  if (name == "I16" || name == "U16") {
    return {name, Kind::bits, 2};
  }
  return name == "F4" ? StoredType{name, Kind::nibbles, 1} : StoredType{name};
}

std::string_view dtype_of(Format format) {
  const auto matches = [format](const Dtype& dtype) { return dtype.format == format; };
  return std::find_if(dtypes.begin(), dtypes.end(), matches)->name;
}

struct Extent {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  auto operator<=>(const Extent&) const = default;
};

Extent read_extent(const json::Value& entry, const std::string& origin, std::size_t available) {
  const json::Array& offsets = entry.at("data_offsets").array();
  if (offsets.size() != 2 || offsets[0].integer() < 0 ||
      offsets[1].integer() < offsets[0].integer()) {
    throw InputError("{}: its data_offsets are not a range of bytes", origin);
  }
  const Extent extent{static_cast<std::uint64_t>(offsets[0].integer()),
                      static_cast<std::uint64_t>(offsets[1].integer())};
  if (extent.end > available) {
    throw InputError(
        "{}: truncated: the header says that it ends at byte {} of the data, which "
        "has {}",
        origin, extent.end, available);
  }
  return extent;
}

StoredTensor describe(const json::Value& entry, const std::string& origin, std::size_t bytes) {
  StoredTensor tensor;
  tensor.origin = origin;
  tensor.type = type_named(entry.at("dtype").string());
  for (const json::Value& extent : entry.at("shape").array()) {
    tensor.shape.push_back(extent.integer());
  }
  const std::string shape = to_string(tensor.shape);
  if (tensor.type.kind == Kind::nibbles) {
    if (tensor.shape.empty() || tensor.shape.back() % 2 != 0) {
      tensor.fault = fmt::format("{}: F4{} has rows that do not fill their bytes", origin, shape);
      return tensor;
    }
    tensor.shape.back() /= 2;
  }
  const std::optional<std::uint64_t> declared = readers::declared_bytes(tensor);
  if (declared && tensor.type.kind != Kind::unsupported && *declared != bytes) {
    throw InputError("{}: the header is wrong: {}{} takes {} bytes, but its data_offsets span {}",
                     origin, tensor.type.name, shape, *declared, bytes);
  }
  return tensor;
}

// A wrong header length shifts every element, and shows only as data that is left over.
void require_tiling(std::vector<Extent> extents, std::size_t size, const std::string& name) {
  std::sort(extents.begin(), extents.end());
  extents.push_back({size, size});
  std::uint64_t covered = 0;
  for (const Extent& extent : extents) {
    if (extent.begin < covered) {
      throw InputError("{}: the header is wrong: two tensors overlap at byte {} of the data", name,
                       extent.begin);
    }
    if (extent.begin > covered) {
      throw InputError("{}: the header is wrong: no tensor has bytes {} to {} of the data", name,
                       covered, extent.begin);
    }
    covered = extent.end;
  }
}

std::size_t header_length(const SharedBytes& file, const std::string& name) {
  const std::uint64_t length = readers::little_endian(file.view.first(length_bytes));
  if (length > file.view.size() - length_bytes) {
    throw InputError("{}: truncated: it claims a header of {} bytes, but the file has {}", name,
                     length, file.view.size());
  }
  if (length > max_header_bytes) {
    throw InputError("{}: its header has {} bytes; the limit is {} MiB", name, length,
                     max_header_bytes >> 20);
  }
  return length;
}

}  // namespace

TensorFile readers::read_safetensors(const SharedBytes& file, const std::string& name) {
  const std::size_t length = header_length(file, name);
  const json::Value header =
      json::parse(as_text(file.view.subspan(length_bytes, length)), name + " (header)");
  const std::size_t start = length_bytes + length;
  const SharedBytes data = file.part(start, file.view.size() - start);
  require_few_tensors(header.object().size(), name);

  TensorFile result{.name = name};
  std::vector<Extent> extents;
  for (const auto& [key, entry] : header.object()) {
    if (key == metadata_key) {
      for (const auto& [field, text] : entry.is_null() ? json::Object{} : entry.object()) {
        result.metadata[field] = text.is_string() ? text.string() : text.dump();
      }
      continue;
    }
    const std::string origin = fmt::format("{}:{}", name, key);
    const Extent extent = extents.emplace_back(read_extent(entry, origin, data.view.size()));
    const SharedBytes bytes = data.part(extent.begin, extent.end - extent.begin);
    StoredTensor& tensor = result.tensors.emplace_back(describe(entry, origin, bytes.view.size()));
    tensor.key = key;
    tensor.read = [bytes] { return SharedBytes(bytes); };
  }
  require_tiling(std::move(extents), data.view.size(), name);
  return result;
}

std::string to_safetensors(const Tensors& tensors, const Metadata& metadata) {
  json::Object header;
  if (!metadata.empty()) {
    header.emplace_back(metadata_key, json::Object(metadata.begin(), metadata.end()));
  }
  // The widest elements come first, so that every tensor is aligned.
  std::vector<std::string_view> parts;
  std::size_t offset = 0;
  for (std::size_t width = 8; width > 0; width /= 2) {
    for (const auto& [key, tensor] : tensors) {
      if (info(tensor.format()).bytes != width) {
        continue;
      }
      const std::size_t end = offset + tensor.bytes().size();
      json::Object entry{{"dtype", dtype_of(tensor.format())},
                         {"shape", json::Array(tensor.shape().begin(), tensor.shape().end())},
                         {"data_offsets", json::Array{offset, end}}};
      header.emplace_back(key, std::move(entry));
      parts.push_back(readers::as_text(tensor.bytes()));
      offset = end;
    }
  }

  std::string text = json::Value(std::move(header)).dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  std::string file;
  file.reserve(length_bytes + text.size() + offset);
  for (std::size_t i = 0; i < length_bytes; ++i) {
    file.push_back(static_cast<char>(text.size() >> (8 * i)));
  }
  file += text;
  for (const std::string_view part : parts) {
    file += part;
  }
  return file;
}

}  // namespace numoracle
