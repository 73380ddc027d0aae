// libFuzzer target: any bytes are a tensor file or an InputError, and what loads can be saved.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "support/error.hpp"
#include "tensor/file.hpp"

namespace {

using namespace numoracle;

void require_round_trip(const Tensor& tensor) {
  const Tensor again =
      TensorFile::parse(to_safetensors({{"x", tensor}}), "saved").at("x").load(tensor.format());
  const auto bytes = tensor.bytes();
  if (again.shape() != tensor.shape() ||
      !std::equal(bytes.begin(), bytes.end(), again.bytes().begin())) {
    std::abort();
  }
}

std::optional<Tensor> try_load(const StoredTensor& stored, std::optional<Format> format) {
  try {
    // An expanded view of a few bytes may have 2^32 elements. A check refuses it by its shape.
    if (element_count(stored.shape) > 100'000) {
      return std::nullopt;
    }
    return format ? stored.load(*format) : stored.load();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  TensorFile file;
  try {
    file = TensorFile::parse(std::string(data, data + size), "fuzzed");
  } catch (const InputError&) {
    return 0;
  }
  const auto other = static_cast<Format>(size % (static_cast<int>(Format::boolean) + 1));
  for (const StoredTensor& stored : file.tensors) {
    if (const std::optional<Tensor> tensor = try_load(stored, std::nullopt)) {
      require_round_trip(*tensor);
    }
    try_load(stored, other);
  }
  return 0;
}
