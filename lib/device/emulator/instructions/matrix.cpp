// Implements mma and wmma.mma. The handler takes and gives one f32 row for each element of a
// fragment.
#include <fmt/core.h>

#include "device/emulator/instructions/families.hpp"
#include "device/emulator/instructions/fragments.hpp"
#include "device/emulator/instructions/lanewise.hpp"
#include "device/emulator/instructions/packing.hpp"
#include "device/emulator/instructions/real_operands.hpp"
#include "device/emulator/instructions/tensor_core.hpp"

namespace numoracle::device::emulator {
namespace {

constexpr MatrixShape shapes[] = {{16, 8, 4},   {16, 8, 8},  {16, 8, 16}, {16, 8, 32}, {8, 8, 16},
                                  {16, 16, 16}, {16, 16, 8}, {32, 8, 16}, {8, 32, 16}};

struct Product {
  MatrixShape shape;
  std::uint8_t factor_bytes;
  std::uint8_t a_format;
  std::uint8_t b_format;
  std::uint8_t result_format;
  std::uint8_t step_depth;
};

using Matrix = float[MatrixProduct::max_extent][MatrixProduct::max_extent];

// Calls visit(element, lane, entry), with the matrix indexed [position][line].
template <typename Visit>
void each_entry(const Fragment& fragment, Matrix& matrix, Visit visit) {
  for (int element = 0; element < fragment.elements(); ++element) {
    const int line = fragment.line(0, element);
    const int position = fragment.position(0, element);
    for (int in_quad = 0; in_quad < 4; ++in_quad) {
      float* entries = &matrix[position + in_quad * fragment.run][line];
      for (int quad = 0; quad < 8; ++quad) {
        visit(element, 4 * quad + in_quad, entries[quad]);
      }
    }
  }
}

void multiply_matrices(const Instruction& instruction, Context& context) {
  const auto detail = detail_of<Product>(instruction);
  const MatrixShape shape = detail.shape;
  MatrixProduct product;
  product.rows = shape.m;
  product.columns = shape.n;
  product.depth = shape.k;
  product.step_depth = detail.step_depth;
  product.a_format = static_cast<Format>(detail.a_format);
  product.b_format = static_cast<Format>(detail.b_format);
  product.result_format = static_cast<Format>(detail.result_format);

  int input = 1;
  const auto gather = [&](const Fragment& fragment, Matrix& matrix) {
    for (int position = 0; fragment.lines == 8 && position < fragment.length; ++position) {
      std::fill_n(&matrix[position][8], 8, 0);
    }
    each_entry(fragment, matrix, [&](int element, int lane, float& entry) {
      entry = float_of(context.input(instruction, input + element)[lane]);
    });
    input += fragment.elements();
  };
  gather(Fragment::of_factor(shape.m, shape.k, detail.factor_bytes), product.a);
  gather(Fragment::of_factor(shape.n, shape.k, detail.factor_bytes), product.b);
  gather(Fragment::of_accumulator(shape), product.c);
  multiply_accumulate(product, context.architecture);
  each_entry(Fragment::of_accumulator(shape), product.c, [&](int element, int lane, float entry) {
    context.output(instruction, element)[lane] = bits_of(entry);
  });
}

float integer_as_float(s32 value) {
  return static_cast<float>(value);
}

s32 add_integral(float sum, s32 accumulator, u32 saturates) {
  const s64 total = static_cast<s64>(sum) + accumulator;
  return static_cast<s32>(saturates != 0 ? std::clamp<s64>(total, INT32_MIN, INT32_MAX) : total);
}

// Appends the first `count` elements of an operand, as f32. A wmma fragment may repeat them.
void read_elements(Decoder& d, std::size_t operand, Type type, int count, Slots& elements) {
  const Slots words = d.read_items(operand, word_type);
  for (const Slot code : unpack_words(d, words, type.bytes, count)) {
    if (!type.is_real()) {
      elements.push_back(d.apply(plain<integer_as_float>, {d.extend(code, type)}));
    } else if (type.is(Format::tf32)) {
      elements.push_back(d.apply(bit_and, {code, d.constant(~u32{0} << 13)}));
    } else {
      elements.push_back(to_float(d, code, type.format));
    }
  }
}

struct Types {
  Type result;
  Type a;
  Type b;
  Type accumulator;
};

bool are_supported(const Types& types, MatrixShape shape) {
  const auto accumulates = [&](Type type) {
    return types.a.is_real() ? type.is(Format::f32) || type.is(Format::f16)
                             : type.is_signed() && type.bytes == 4;
  };
  const Type a = types.a;
  const bool is_factor = a.is_real() ? !a.is(Format::f32) && !a.is_wide() : a.bytes == 1;
  const int line_bytes = shape.k * a.bytes;
  return is_factor && a.bytes == types.b.bytes && a.is_real() == types.b.is_real() &&
         (line_bytes == 16 || line_bytes == 32) && accumulates(types.result) &&
         accumulates(types.accumulator) && !a.pair && !types.b.pair && !types.result.pair &&
         !types.accumulator.pair && (!a.is_real() || a.bytes > 1 || shape.m + shape.n == 24);
}

// 8-bit integers go through the f16 model from zero, which is exact for them.
void decode_product(Decoder& d, MatrixShape shape, const Types& types) {
  Decoder::require(are_supported(types, shape));
  const bool is_real = types.a.is_real();
  const int count = Fragment::of_accumulator(shape).elements();
  Slots inputs;
  read_elements(d, 1, types.a, shape.m * shape.k / warp_size, inputs);
  read_elements(d, 2, types.b, shape.n * shape.k / warp_size, inputs);
  if (is_real) {
    read_elements(d, 3, types.accumulator, count, inputs);
  } else {
    inputs.insert(inputs.end(), count, d.constant(0));
  }
  const auto code = [&](Type type, Format of_integer) {
    return static_cast<std::uint8_t>(is_real ? type.format : of_integer);
  };
  // On every architecture, ptxas makes a tf32 wmma of m16n8k4 instructions.
  const std::uint8_t step_depth = d.mnemonic() == "wmma" && types.a.is(Format::tf32) ? 4 : shape.k;
  const Product product{shape,
                        static_cast<std::uint8_t>(types.a.bytes),
                        code(types.a, Format::f16),
                        code(types.b, Format::f16),
                        code(types.result, Format::f32),
                        step_depth};
  Slots results =
      emit_warp_wide(d, {.run = multiply_matrices, .detail = pack_detail(product)}, count, inputs);

  const Slot saturates = d.constant(!is_real && d.take("satfinite"));
  Decoder::require(is_real || d.items(3).size() == results.size());
  for (int index = 0; index < count; ++index) {
    results[index] =
        is_real ? from_float(d, results[index], types.result.format)
                : d.apply(plain<add_integral>,
                          {results[index], d.read(d.items(3)[index], word_type), saturates});
  }
  d.write_items(0, pack_words(d, results, types.result.bytes), word_type);
}

void decode_mma(Decoder& d) {
  d.ignore({"sync", "aligned"});
  Decoder::require(d.take_required({"row", "col"}) == 0 && d.take("col"));
  const MatrixShape shape = take_matrix_shape(d);
  decode_product(d, shape, {d.take_type(), d.take_type(), d.take_type(), d.take_type()});
}

constexpr Mnemonic matrix_table[] = {{"mma", decode_mma}};

}  // namespace

MatrixShape take_matrix_shape(Decoder& d) {
  for (const MatrixShape shape : shapes) {
    if (d.take(fmt::format("m{}n{}k{}", shape.m, shape.n, shape.k))) {
      return shape;
    }
  }
  throw Unsupported("");
}

Slots emit_warp_wide(Decoder& d, Instruction instruction, int outputs, Slots inputs) {
  inputs.insert(inputs.begin(), d.constant(all_lanes));
  return d.builder().synchronise(BasicBlock::Exit::collective, std::move(instruction), outputs,
                                 inputs);
}

// With f16 factors, only the types of the result and the accumulator are written.
void decode_fragment_product(Decoder& d) {
  d.ignore({"row", "col"});
  const MatrixShape shape = take_matrix_shape(d);
  const Type result = d.take_type();
  const Type second = d.take_type();
  const Type half = *ptx::parse_type("f16");
  const bool of_halves = second.is(Format::f16) || second.is(Format::f32);
  decode_product(d, shape,
                 of_halves ? Types{result, half, half, second}
                           : Types{result, second, d.take_type(), d.take_type()});
}

Family matrix_family() {
  return matrix_table;
}

}  // namespace numoracle::device::emulator
