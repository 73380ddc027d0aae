// Opening a tensor file and telling its kind.
#include "tensor/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "tensor/readers.hpp"

namespace numoracle {
namespace {

// A pipe cannot be mapped, so it is held in memory.
constexpr std::size_t max_piped_bytes = std::size_t{4} << 30;

enum class FileKind { unknown, safetensors, npy, zip };

FileKind kind_of(std::string_view start) {
  if (start.starts_with(readers::npy_magic)) {
    return FileKind::npy;
  }
  if (start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06")) {
    return FileKind::zip;
  }
  // The top byte of the header's length is zero, as no byte of a UTF-8 text is.
  const bool has_json_header = start.size() > 8 && start[7] == '\0' && start[8] == '{';
  return has_json_header ? FileKind::safetensors : FileKind::unknown;
}

TensorFile read_any(const SharedBytes& bytes, const std::string& name) {
  const std::string_view text = readers::as_text(bytes.view);
  switch (kind_of(text)) {
    case FileKind::npy:
      return readers::read_npy(bytes, name);
    case FileKind::zip: {
      std::vector<readers::ZipMember> members = readers::zip_members(bytes, name);
      return readers::is_torch_archive(members) ? readers::read_torch(std::move(members), name)
                                                : readers::read_npz(std::move(members), name);
    }
    case FileKind::safetensors:
      return readers::read_safetensors(bytes, name);
    case FileKind::unknown:
      break;
  }
  if (text.size() > 8 && text[0] == '\x80' && text[1] >= 2 && text[1] <= 5 && text[8] != '{') {
    throw InputError(
        "{}: this is a bare pickle, from pickle.dump or from torch.save in its form before "
        "PyTorch 1.6; load it in Python and save it again with torch.save",
        name);
  }
  if (text.size() <= 8) {
    throw InputError("{}: truncated: {} bytes are too few for a tensor file", name, text.size());
  }
  if (text[8] == '{') {
    return readers::read_safetensors(bytes, name);  // Which says what is wrong with the length.
  }
  if (text.starts_with("version https://git-lfs")) {
    throw InputError("{}: this is a Git LFS pointer; run `git lfs pull`", name);
  }
  throw InputError("{}: not a safetensors, .npy, .npz or torch.save file", name);
}

class OpenFile {
 public:
  explicit OpenFile(const std::string& path) : path_(path), fd_(::open(path.c_str(), O_RDONLY)) {
    if (!fd_) {
      fail();
    }
  }

  SharedBytes contents() const {
    struct stat status{};
    if (::fstat(fd_.get(), &status) != 0) {
      fail();
    }
    if (S_ISREG(status.st_mode)) {
      return map(static_cast<std::size_t>(status.st_size));
    }
    if (S_ISFIFO(status.st_mode)) {
      return drain();
    }
    throw InputError("{}: this is a {}, not a tensor file", path_,
                     S_ISDIR(status.st_mode) ? "folder" : "device");
  }

  std::size_t read(std::span<std::byte> buffer) const {
    const ssize_t count = ::read(fd_.get(), buffer.data(), buffer.size());
    if (count < 0) {
      fail();
    }
    return static_cast<std::size_t>(count);
  }

 private:
  [[noreturn]] void fail() const {
    throw InputError("{}: cannot read it: {}", path_, std::strerror(errno));
  }

  SharedBytes map(std::size_t size) const {
    if (size == 0) {
      return {};
    }
    void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd_.get(), 0);
    if (address == MAP_FAILED) {
      fail();
    }
    const std::shared_ptr<void> owner(address, [size](void* start) { ::munmap(start, size); });
    return {{static_cast<const std::byte*>(address), size}, owner};
  }

  SharedBytes drain() const {
    std::vector<std::byte> bytes;
    std::vector<std::byte> chunk(std::size_t{1} << 16);
    while (const std::size_t count = read(chunk)) {
      if (bytes.size() + count > max_piped_bytes) {
        throw InputError("{}: a pipe may carry {} GiB at most; save it to a file", path_,
                         max_piped_bytes >> 30);
      }
      bytes.insert(bytes.end(), chunk.data(), chunk.data() + count);
    }
    return readers::share(std::move(bytes));
  }

  std::string path_;
  Descriptor fd_;
};

}  // namespace

SharedBytes readers::share(std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {*owner, owner};
}

void readers::require_few_tensors(std::size_t count, const std::string& name) {
  if (count > max_tensors_in_file) {
    throw InputError("{}: it has more than {} tensors", name, with_commas(max_tensors_in_file));
  }
}

TensorFile TensorFile::open(const std::string& path) {
  const SharedBytes bytes = OpenFile(path).contents();
  const std::string_view text = readers::as_text(bytes.view);
  if (kind_of(text) != FileKind::unknown || !readers::is_index(text)) {
    return read_any(bytes, path);
  }
  return readers::read_index(text, path, [](const std::string& shard) {
    return read_any(OpenFile(shard).contents(), shard);
  });
}

TensorFile TensorFile::parse(std::string contents, const std::string& name) {
  const auto owner = std::make_shared<const std::string>(std::move(contents));
  return read_any({std::as_bytes(std::span(*owner)), owner}, name);
}

const StoredTensor* TensorFile::find(std::string_view key) const {
  for (const StoredTensor& tensor : tensors) {
    if (tensor.key == key) {
      return &tensor;
    }
  }
  return nullptr;
}

const StoredTensor& TensorFile::at(std::string_view key) const {
  if (const StoredTensor* tensor = find(key)) {
    return *tensor;
  }
  std::vector<std::string> keys;
  for (const StoredTensor& tensor : tensors) {
    if (!tensor.key.empty()) {
      keys.push_back(tensor.key);
    }
  }
  throw InputError("{}: no tensor is named '{}'{}", name, key,
                   keys.empty() ? "; the file has no names" : suggestion(key, keys));
}

bool is_tensor_file(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return false;
  }
  std::array<std::byte, 9> start{};
  const std::size_t count = OpenFile(path).read(start);
  return kind_of(readers::as_text(std::span(start).first(count))) != FileKind::unknown;
}

}  // namespace numoracle
