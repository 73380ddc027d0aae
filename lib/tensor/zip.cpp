// Offsets are those of PKWARE's APPNOTE.TXT, section 4.3.
#include "tensor/zip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <limits>

#include "support/error.hpp"
#include "tensor/readers.hpp"

namespace numoracle::readers {
namespace {

constexpr std::uint64_t see_zip64 = 0xFFFFFFFF;
constexpr std::uint64_t method_stored = 0;
constexpr std::uint64_t method_deflated = 8;
constexpr std::uint64_t max_deflate_ratio = 1032;  // Two bits for each run of 258 bytes.

// A part of the archive whose every access is checked.
class Record {
 public:
  Record(std::span<const std::byte> bytes, std::string_view file) : bytes_(bytes), file_(file) {}

  [[noreturn]] void fail() const {
    throw InputError("{}: truncated or damaged: its zip directory does not fit its contents",
                     file_);
  }

  Record part(std::uint64_t offset, std::uint64_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) {
      fail();
    }
    return {bytes_.subspan(offset, size), file_};
  }

  Record from(std::uint64_t offset) const { return part(offset, bytes_.size() - offset); }

  Record signed_at(std::uint64_t offset, std::string_view signature) const {
    const Record record = from(offset);
    if (!record.text().starts_with(signature)) {
      fail();
    }
    return record;
  }

  std::uint64_t number(std::uint64_t offset, std::uint64_t size) const {
    return little_endian(part(offset, size).bytes_);
  }

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return as_text(bytes_); }

 private:
  std::span<const std::byte> bytes_;
  std::string_view file_;
};

Record central_directory(const Record& archive, const std::string& name) {
  constexpr std::size_t end_record_bytes = 22;
  constexpr std::size_t locator_bytes = 20;
  constexpr std::size_t max_comment_bytes = 65535;
  const std::string_view text = archive.text();
  const std::size_t tail =
      text.size() - std::min(text.size(), end_record_bytes + max_comment_bytes);
  const std::size_t found = text.substr(tail).rfind("PK\x05\x06");
  if (found == std::string_view::npos) {
    throw InputError("{}: truncated: the zip directory at its end is missing", name);
  }
  const std::size_t end = tail + found;
  if (end >= locator_bytes && text.substr(end - locator_bytes).starts_with("PK\x06\x07")) {
    const Record end64 =
        archive.signed_at(archive.number(end - locator_bytes + 8, 8), "PK\x06\x06");
    return archive.part(end64.number(48, 8), end64.number(40, 8));
  }
  const Record record = archive.part(end, end_record_bytes);
  return archive.part(record.number(16, 4), record.number(12, 4));
}

// The zip64 field holds, in this order, each value that did not fit 32 bits.
void widen(Record extra, std::initializer_list<std::uint64_t*> values) {
  while (extra.bytes().size() >= 4 && extra.number(0, 2) != 1) {
    extra = extra.from(4 + extra.number(2, 2));
  }
  std::uint64_t offset = 4;
  for (std::uint64_t* value : values) {
    if (*value == see_zip64) {
      *value = extra.number(offset, 8);
      offset += 8;
    }
  }
}

// Takes the first entry off `directory`.
ZipMember next_member(Record& directory, const Record& archive, const SharedBytes& file) {
  constexpr std::uint64_t entry_bytes = 46;
  constexpr std::uint64_t local_header_bytes = 30;
  const Record entry = directory.signed_at(0, "PK\x01\x02");
  const std::uint64_t name_bytes = entry.number(28, 2);
  const std::uint64_t extra_bytes = entry.number(30, 2);
  directory = entry.from(entry_bytes + name_bytes + extra_bytes + entry.number(32, 2));

  ZipMember member{.name = std::string(entry.part(entry_bytes, name_bytes).text()),
                   .encrypted = (entry.number(8, 2) & 1) != 0,
                   .method = entry.number(10, 2),
                   .checksum = entry.number(16, 4),
                   .size = entry.number(24, 4)};
  std::uint64_t stored_bytes = entry.number(20, 4);
  std::uint64_t offset = entry.number(42, 4);
  widen(entry.part(entry_bytes + name_bytes, extra_bytes), {&member.size, &stored_bytes, &offset});
  const Record local = archive.signed_at(offset, "PK\x03\x04");
  const std::uint64_t start = local_header_bytes + local.number(26, 2) + local.number(28, 2);
  member.stored = {local.part(start, stored_bytes).bytes(), file.owner};
  return member;
}

// zlib counts in 32 bits.
uInt next_step(std::size_t& remaining) {
  const std::size_t step = std::min<std::size_t>(remaining, std::numeric_limits<uInt>::max());
  remaining -= step;
  return static_cast<uInt>(step);
}

// The first `size` bytes of a member, where it claims at least as many.
SharedBytes extract(const ZipMember& member, std::size_t size) {
  if (member.method == method_stored || size == 0) {
    return member.stored.part(0, size);
  }
  std::vector<std::byte> bytes(size);
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
    throw EnvironmentError("zlib could not start: out of memory");
  }
  stream.next_in = reinterpret_cast<const Bytef*>(member.stored.view.data());
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  std::size_t input = member.stored.view.size();
  std::size_t output = size;
  int status = Z_OK;
  while (status == Z_OK && stream.total_out < size) {
    stream.avail_in = stream.avail_in > 0 ? stream.avail_in : next_step(input);
    stream.avail_out = stream.avail_out > 0 ? stream.avail_out : next_step(output);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool complete = stream.total_out == size;
  inflateEnd(&stream);
  if (!complete) {
    throw InputError("{}: truncated or damaged: it does not decompress", member.origin);
  }
  return share(std::move(bytes));
}

void require_extractable(const ZipMember& member) {
  if (member.encrypted || (member.method != method_stored && member.method != method_deflated)) {
    throw InputError("{}: it is encrypted, or compressed by another method than deflate",
                     member.origin);
  }
  const std::uint64_t held = member.stored.view.size();
  if (member.method == method_stored ? member.size != held
                                     : member.size > held * max_deflate_ratio) {
    throw InputError("{}: the zip directory is wrong: {} bytes cannot hold the {} that it claims",
                     member.origin, held, member.size);
  }
}

}  // namespace

SharedBytes ZipMember::start(std::uint64_t bytes) const {
  require_extractable(*this);
  return extract(*this, std::min(bytes, size));
}

SharedBytes ZipMember::contents() const {
  SharedBytes whole = start(size);
  const auto* bytes = reinterpret_cast<const Bytef*>(whole.view.data());
  if (checksum && crc32_z(0, bytes, whole.view.size()) != *checksum) {
    throw InputError("{}: damaged: its checksum is wrong", origin);
  }
  return whole;
}

std::vector<ZipMember> zip_members(const SharedBytes& file, const std::string& name) {
  const Record archive(file.view, name);
  std::vector<ZipMember> members;
  for (Record directory = central_directory(archive, name); !directory.bytes().empty();) {
    members.push_back(next_member(directory, archive, file));
    members.back().origin = name;
  }
  return members;
}

}  // namespace numoracle::readers
