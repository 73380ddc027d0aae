// This libFuzzer target checks that any text gives an InputError or a program that verifies.
#include "reference/reference.hpp"

#include <array>
#include <cstdint>

#include "ir/rewrite.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace {

using namespace numoracle;
using namespace numoracle::reference;

// Most dimensions are 32, so that shapes often agree and divide.
Bindings choose_bindings(const Reference& reference, std::uint64_t choice) {
  constexpr std::array<Format, 4> formats{Format::bf16, Format::f32, Format::e4m3, Format::i32};
  constexpr std::array<std::int64_t, 8> extents{32, 32, 32, 128, 0, 1, 3, std::int64_t{1} << 31};
  Bindings bindings;
  for (const std::string& name : reference.type_names()) {
    bindings.types[name] = formats[hash64(name, choice) % formats.size()];
  }
  for (const std::string& name : reference.dimension_names()) {
    bindings.dimensions[name] = extents[hash64(name, choice) % extents.size()];
  }
  for (const Declaration& declaration : reference.declarations()) {
    if (declaration.is_scalar && !declaration.is_output && !declaration.has_default) {
      bindings.scalars[declaration.name] =
          static_cast<double>(hash64(declaration.name, choice) % 3);
    }
  }
  return bindings;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  ir::Program program;
  try {
    const Reference reference = Reference::parse(decode_text(text, "fuzzed"), "fuzzed");
    program = reference.bind(choose_bindings(reference, hash64(text)));
    std::map<std::string, TensorType> tensors;
    for (const ir::Port& input : program.inputs) {
      if (!input.value) {
        tensors[input.name] = {input.format, input.shape};
      }
    }
    reference.infer(tensors, {});
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  ir::accuracy_only(program);
  return 0;
}
