#include "tensor/tensor.hpp"

#include <algorithm>
#include <array>

#include "numeric/encoding.hpp"
#include "numeric/rounding.hpp"
#include "support/error.hpp"

namespace numoracle {

Tensor::Tensor(Format format, Shape shape, std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  *this = Tensor(format, std::move(shape), *owner, owner);
}

Tensor::Tensor(Format format, Shape shape, std::span<const std::byte> bytes,
               std::shared_ptr<const void> owner)
    : format_(format),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      bytes_(bytes),
      owner_(std::move(owner)) {
  if (bytes.size() != size_ * info(format).bytes) {
    throw InputError("{}{} takes {} bytes, not {}", name_of(format), to_string(shape_),
                     size_ * info(format).bytes, bytes.size());
  }
}

Tensor Tensor::from_values(Format format, Shape shape, std::span<const double> values) {
  const std::size_t width = info(format).bytes;
  std::vector<std::byte> bytes(values.size() * width);
  std::array<double, 1024> buffer{};
  for (std::size_t first = 0; first < values.size(); first += buffer.size()) {
    const std::span rounded(buffer.data(), std::min(buffer.size(), values.size() - first));
    round_to(values.subspan(first, rounded.size()), rounded, default_conversion(format));
    encode(rounded, format, bytes.data() + first * width);
  }
  return {format, std::move(shape), std::move(bytes)};
}

Tensor Tensor::viewed_as(Format format, Shape shape) const {
  return {format, std::move(shape), bytes_, owner_};
}

double Tensor::at(std::int64_t position) const {
  double value = 0;
  read(position, {&value, 1});
  return value;
}

void Tensor::read(std::int64_t first, std::span<double> values) const {
  decode(bytes_.data() + first * info(format_).bytes, format_, values);
}

std::vector<double> Tensor::values() const {
  std::vector<double> all(size_);
  read(0, all);
  return all;
}

}  // namespace numoracle
