// The settings that an operation carries beside its operands. The table in operations.hpp says
// which of these each operation has.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "ir/functions.hpp"
#include "numeric/rounding.hpp"
#include "numeric/shape.hpp"

namespace numoracle::ir {

struct NoAttributes {};

// A place in Program::inputs for `input`, and in Program::outputs for `stored`.
struct PortIndex {
  int index = 0;
};

// A literal, a dimension or arithmetic on dimensions. It is not yet rounded to any format.
struct Literal {
  double value = 0;
};

struct Cast {
  Conversion conversion;
  // True if the formula itself needs the cast, and not just its choice of precisions. That holds
  // for a store, a step of a quantizer and a conversion to an integer.
  bool structural = false;
};

// A value v may be replaced by anything within relative·|v| + absolute of it.
struct Approximation {
  double relative = 0;
  double absolute = 0;
};

// How the terms of a sum are added up.
struct Accumulation {
  Format format = Format::f32;
  // The most additions that any term passes through. Without it, every order is allowed.
  std::optional<std::int64_t> depth;
};

// Every `axis` here counts from the front, and so is never negative.
struct Along {
  int axis = 0;
};

struct Fold {
  int axis = 0;
  Accumulation accumulation;
  // In `mean` and `var`, merges may update the smaller group's mean any number of times.
  bool lopsided = false;
  // In the operations that take logits, a rescale may fold log2(e) into an FMA even where the
  // maximum stays.
  bool contracted = false;
};

struct Ranking {
  int axis = 0;
  bool sorted = true;  // The largest comes first. Equal values may come in any order.
};

enum class MatmulUnit { scalar, tensor_core };

// `contiguous` promises that every partial sum covers consecutive terms.
enum class Order { any, contiguous };

struct Contraction {
  Accumulation accumulation;
  MatmulUnit unit = MatmulUnit::scalar;
  Order order = Order::any;
  // Zeros of the first operand may be a convolution's padding, whose products a kernel may skip.
  bool padded = false;
};

// Element [i, j, ...] is the operand's row-major element offset + i·strides[0] + j·strides[1] + ...
struct Strided {
  std::int64_t offset = 0;
  Shape strides;

  bool operator==(const Strided&) const = default;
};

using Attributes = std::variant<NoAttributes, PortIndex, Literal, Function, Cast, Approximation,
                                Along, Fold, Ranking, Contraction, Strided>;

}  // namespace numoracle::ir
