// Makes an instruction of an ordinary function on one lane's values.
//
// Arguments and results are 32- or 64-bit integers, floats or doubles. An instruction's settings
// are arguments too, given as constants.
#pragma once

#include <bit>
#include <utility>

#include "device/emulator/decode/builder.hpp"
#include "device/emulator/machine/context.hpp"

namespace numoracle::device::emulator {

// This is a 64-bit integer left as its two rows hold it, which spares simple operations joining
// them.
struct Halves {
  u32 low;
  u32 high;
};

namespace lanewise {

template <typename T>
constexpr int rows_of = sizeof(T) == 8 ? 2 : 1;

template <typename T>
struct Input {
  const u32* low;
  const u32* high;

  Input(const Row* rows, const RowId* ids)
      : low(rows[ids[0]].data()), high(rows[ids[rows_of<T> - 1]].data()) {}

  T operator[](int lane) const {
    if constexpr (std::is_same_v<T, Halves>) {
      return {low[lane], high[lane]};
    } else if constexpr (rows_of<T> == 2) {
      return std::bit_cast<T>(u64{high[lane]} << 32 | low[lane]);
    } else {
      return std::bit_cast<T>(low[lane]);
    }
  }
};

template <auto function>
struct Mapped;

template <typename Result, typename... Arguments, Result (*function)(Arguments...)>
struct Mapped<function> {
  static constexpr int result_rows = rows_of<Result>;
  static constexpr std::size_t input_rows = (rows_of<Arguments> + ...);

  static void each_lane(u32* __restrict low, u32* __restrict high, Input<Arguments>... inputs) {
    for (int lane = 0; lane < warp_size; ++lane) {
      if constexpr (std::is_same_v<Result, Halves>) {
        const Halves result = function(inputs[lane]...);
        low[lane] = result.low;
        high[lane] = result.high;
      } else if constexpr (result_rows == 2) {
        const auto bits = std::bit_cast<u64>(function(inputs[lane]...));
        low[lane] = static_cast<u32>(bits);
        high[lane] = static_cast<u32>(bits >> 32);
      } else {
        low[lane] = std::bit_cast<u32>(function(inputs[lane]...));
      }
    }
  }

  static constexpr int first_row_of(std::size_t argument) {
    constexpr int widths[] = {rows_of<Arguments>...};
    int row = result_rows;
    for (std::size_t index = 0; index < argument; ++index) {
      row += widths[index];
    }
    return row;
  }

  template <std::size_t... index>
  static void run(Row* rows, const RowId* ids, std::index_sequence<index...> /*arguments*/) {
    each_lane(rows[ids[0]].data(), result_rows == 2 ? rows[ids[1]].data() : nullptr,
              Input<Arguments>(rows, ids + std::integral_constant<int, first_row_of(index)>{})...);
  }

  static void handler(const Instruction& instruction, Context& context) {
    run(context.rows, instruction.rows.data(), std::index_sequence_for<Arguments...>{});
  }
};

template <auto function>
NUMORACLE_LANE_LOOPS void cloned_handler(const Instruction& instruction, Context& context) {
  Mapped<function>::handler(instruction, context);
}

}  // namespace lanewise

// This form is compiled for each instruction set. It is for what kernels spend their time on.
template <auto function>
inline constexpr Operation vectorised{lanewise::cloned_handler<function>,
                                      lanewise::Mapped<function>::result_rows,
                                      lanewise::Mapped<function>::input_rows};

// This form is compiled once.
template <auto function>
inline constexpr Operation plain{lanewise::Mapped<function>::handler,
                                 lanewise::Mapped<function>::result_rows,
                                 lanewise::Mapped<function>::input_rows};

// Several families build their operations from these.
extern const Operation add_wide;
extern const Operation bit_and;
extern const Operation bit_or;
extern const Operation bit_xor;
extern const Operation shift_right;
extern const Operation shift_right_signed;
extern const Operation pack_fields;  // It takes (low, high, the width of low in bits).
extern const Operation select_word;  // It takes (if true, if false, predicate).

}  // namespace numoracle::device::emulator
