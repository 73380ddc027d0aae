// .npy, versions 1 to 3: a magic string, a version, the length of a header, the header as a Python
// dictionary, then the elements.
#include <array>
#include <charconv>

#include "support/error.hpp"
#include "tensor/readers.hpp"

namespace numoracle {
namespace {

using Kind = StoredType::Kind;

// NumPy's own reader stops at 10,000 bytes.
constexpr std::size_t max_npy_header_bytes = 65535;

std::size_t prefix_bytes(std::span<const std::byte> start) {
  return start[readers::npy_magic.size()] == std::byte{1} ? 10 : 12;
}

StoredType type_described(const std::string& descr) {
  // ml_dtypes saves e5m2 as "f1", and its other types as "V1" or "V2".
  constexpr std::array<std::pair<std::string_view, Format>, 9> formats{{
      {"f8", Format::f64},
      {"f4", Format::f32},
      {"f2", Format::f16},
      {"f1", Format::e5m2},
      {"i1", Format::i8},
      {"u1", Format::u8},
      {"i4", Format::i32},
      {"i8", Format::i64},
      {"b1", Format::boolean},
  }};
  const std::string name = fmt::format("'{}'", descr);
  const std::string code = descr.find_first_of("<>|=") == 0 ? descr.substr(1) : descr;
  for (const auto& [spelling, format] : formats) {
    if (code == spelling) {
      return {name, Kind::format, info(format).bytes, format};
    }
  }
  if (code == "V2" || code == "u2" || code == "i2") {
    return {name, Kind::bits, 2};
  }
  return code == "V1" ? StoredType{name, Kind::bits, 1} : StoredType{name};
}

class HeaderParser {
 public:
  HeaderParser(std::string_view text, const std::string& origin) : rest_(text) {
    tensor_.origin = origin;
  }

  StoredTensor parse() {
    bool has_order = false;
    bool has_shape = false;
    expect("{");
    while (!accept("}")) {
      const std::string key = quoted();
      expect(":");
      if (key == "descr") {
        descr();
      } else if (key == "fortran_order") {
        tensor_.column_major = truth();
        has_order = true;
      } else if (key == "shape") {
        tensor_.shape = tuple();
        has_shape = true;
      } else {
        fail("one of the keys descr, fortran_order and shape");
      }
      separator("}");
    }
    if (!has_order || !has_shape || tensor_.type.name.empty()) {
      fail("all of the keys descr, fortran_order and shape");
    }
    // A header that claims too many bytes takes in elements.
    if (!at("\n") && !rest_.empty()) {
      fail("its end");
    }
    return std::move(tensor_);
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    throw InputError("{}: the .npy header is wrong: expected {}", tensor_.origin, wanted);
  }

  bool at(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    const bool found = at(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) {
      fail(fmt::format("'{}'", token));
    }
  }

  void separator(std::string_view closer) {
    if (!at(closer)) {
      expect(",");
    }
  }

  std::string quoted() {
    const bool opens = at("'") || at("\"");
    const std::size_t end = opens ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) {
      fail("a string");
    }
    std::string text(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool truth() {
    if (accept("True")) {
      return true;
    }
    expect("False");
    return false;
  }

  Shape tuple() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      const char* first = rest_.data();
      const auto [end, error] = std::from_chars(first, first + rest_.size(), shape.emplace_back());
      if (error != std::errc{}) {
        fail("a 64-bit integer in the shape");
      }
      rest_.remove_prefix(static_cast<std::size_t>(end - first));
      accept("L");  // Python 2 wrote these.
      separator(")");
    }
    return shape;
  }

  void descr() {
    if (at("[")) {
      const std::size_t end = rest_.rfind(']');
      if (end == std::string_view::npos) {
        fail("']'");
      }
      rest_.remove_prefix(end + 1);
      tensor_.type = {"a structure"};
      return;
    }
    const std::string text = quoted();
    tensor_.type = type_described(text);
    tensor_.big_endian = text.starts_with('>');
  }

  std::string_view rest_;
  StoredTensor tensor_;
};

}  // namespace

std::size_t readers::npy_data_offset(std::span<const std::byte> start, const std::string& origin) {
  if (!as_text(start).starts_with(npy_magic)) {
    throw InputError("{}: not in the .npy format", origin);
  }
  if (start.size() < npy_prefix_bytes) {
    throw InputError("{}: truncated: it ends inside its header", origin);
  }
  const int version = std::to_integer<int>(start[npy_magic.size()]);
  if (version < 1 || version > 3) {
    throw InputError("{}: version {} of the .npy format is not known", origin, version);
  }
  const std::size_t prefix = prefix_bytes(start);
  const std::uint64_t length = little_endian(start.first(prefix).subspan(npy_magic.size() + 2));
  if (length > max_npy_header_bytes) {
    throw InputError("{}: it claims a header of {} bytes; the limit is {}", origin, length,
                     max_npy_header_bytes);
  }
  return prefix + length;
}

StoredTensor readers::describe_npy(std::span<const std::byte> header, std::uint64_t file_bytes,
                                   const std::string& origin) {
  StoredTensor tensor = HeaderParser(as_text(header.subspan(prefix_bytes(header))), origin).parse();
  const std::optional<std::uint64_t> declared = declared_bytes(tensor);
  const std::uint64_t held = file_bytes - header.size();
  if (declared && tensor.type.kind != Kind::unsupported && *declared != held) {
    throw InputError("{}: {}: {} of shape {} takes {} bytes, but {} follow the header", origin,
                     held < *declared ? "truncated" : "the header is wrong", tensor.type.name,
                     to_string(tensor.shape), *declared, held);
  }
  return tensor;
}

TensorFile readers::read_npy(const SharedBytes& file, const std::string& name) {
  const std::size_t size = file.view.size();
  const std::size_t offset = npy_data_offset(file.view, name);
  if (offset > size) {
    throw InputError("{}: truncated: it claims a header of {} bytes, but the file has {}", name,
                     offset, size);
  }
  StoredTensor tensor = describe_npy(file.view.first(offset), size, name);
  tensor.read = [file, offset, size] { return file.part(offset, size - offset); };
  return {.name = name, .tensors = {std::move(tensor)}};
}

}  // namespace numoracle
