// The members of a zip archive, stored or deflated, with or without the zip64 extensions.
//
// libzip and its peers copy every member out through a stream. This reader gives a stored member
// as a part of the mapped file, so a checkpoint of many gigabytes costs no memory to open.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensor/file.hpp"

namespace numoracle::readers {

struct ZipMember {
  std::string name;
  std::string origin;  // Errors start with this.
  bool encrypted = false;
  std::uint64_t method = 0;
  std::optional<std::uint64_t> checksum;
  std::uint64_t size = 0;  // This counts the bytes after decompression.
  SharedBytes stored;

  // At most this many of the first bytes. The checksum covers the whole, so they are unchecked.
  SharedBytes start(std::uint64_t bytes) const;
  SharedBytes contents() const;
};

std::vector<ZipMember> zip_members(const SharedBytes& file, const std::string& name);

}  // namespace numoracle::readers
