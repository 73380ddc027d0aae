// The reader of each kind of tensor file, and what they share. Private to this folder.
#pragma once

#include <cstdint>

#include "tensor/file.hpp"
#include "tensor/zip.hpp"

namespace numoracle::readers {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

TensorFile read_safetensors(const SharedBytes& file, const std::string& name);
TensorFile read_npy(const SharedBytes& file, const std::string& name);
TensorFile read_npz(std::vector<ZipMember> members, const std::string& name);

// Whether an archive is one that torch.save wrote.
bool is_torch_archive(const std::vector<ZipMember>& members);
TensorFile read_torch(std::vector<ZipMember> members, const std::string& name);

// Whether a file's text is a JSON object, as the index of a sharded checkpoint is.
bool is_index(std::string_view text);

// `open_shard` opens the file at a path, and must refuse another index.
TensorFile read_index(std::string_view text, const std::string& path,
                      const std::function<TensorFile(const std::string&)>& open_shard);

// Throws InputError past max_tensors_in_file.
void require_few_tensors(std::size_t count, const std::string& name);

// Where the elements of a .npy file start, given its first npy_prefix_bytes.
inline constexpr std::size_t npy_prefix_bytes = 12;
std::size_t npy_data_offset(std::span<const std::byte> start, const std::string& origin);

// The tensor that a .npy file of `file_bytes` describes, given all that precedes its elements.
// The caller sets `read`.
StoredTensor describe_npy(std::span<const std::byte> header, std::uint64_t file_bytes,
                          const std::string& origin);

// The bytes that the tensor's type and shape call for. Absent, with the fault recorded in the
// tensor, where the shape is past a limit.
std::optional<std::uint64_t> declared_bytes(StoredTensor& tensor);

SharedBytes share(std::vector<std::byte> bytes);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::uint64_t little_endian(std::span<const std::byte> bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value |= std::to_integer<std::uint64_t>(bytes[i]) << (8 * i);
  }
  return value;
}

}  // namespace numoracle::readers
