// A checked reference: a graph of operations with concrete shapes and formats.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "numeric/rounding.hpp"
#include "numeric/shape.hpp"

namespace numoracle::ir {

using NodeId = std::int32_t;

// Elementwise operands broadcast as in NumPy. Truth values are 0 and 1.
enum class Op {
  // Leaves.
  input,     // Node::port is its place in Program::inputs.
  constant,  // Node::value, not yet rounded: a literal, a dimension, or arithmetic on dimensions.
  arange,    // 0, 1, 2, ... along its one axis.
  // Elementwise.
  add,
  subtract,
  multiply,
  divide,
  power,
  fma,
  negate,
  abs,
  minimum,
  maximum,
  floor,
  ceil,
  function,  // Node::function.
  less,
  less_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
  logical_not,
  where,  // Condition, then, otherwise.
  // Precision.
  cast,    // Must round by Node::conversion.
  allow,   // May round by Node::conversion.
  shared,  // Computed once: every reader sees the same value.
  // Operand 0 as the kernel had it, given that it stored that value, converted and in the same
  // order, in output Node::port. Quantizer codes read their scale through this.
  stored,
  // Anything within Node::value·|v| + Node::absolute of the operand v, chosen for each element.
  approximate,
  // Along Node::axis. Reductions keep it with size 1.
  sum,
  mean,
  var,
  amax,
  amin,
  logsumexp,
  softmax,
  log_softmax,
  cumsum,
  cummax,
  // The indices of the k largest, where k is the extent of Node::shape on the axis, which is the
  // last. Equal values may come in any order, and all of them may unless Node::sorted.
  top_k,
  matmul,  // a, b and an optional starting value; leading axes broadcast.
  // Movement.
  reshape,
  view,    // Element [i, j, ...] is the operand's row-major element offset + i·strides[0] + ...
  concat,  // Along Node::axis.
  // An index outside its axis, negative ones included, has no value.
  gather,  // Values and indices, as NumPy's take_along_axis on Node::axis.
  take,    // Table and indices: rows of the table, as table[indices].
};

enum class Function {
  exp,
  exp2,
  expm1,
  log,
  log2,
  log1p,
  sqrt,
  rsqrt,
  tanh,
  erf,
  sin,
  cos,
  sigmoid,
  softplus,
};

enum class Math { precise, fast };
enum class Unit { scalar, tensor_core };
enum class Order { any, contiguous };

struct Location {
  int line = 0;  // Both count from 1.
  int column = 0;
};

struct Node {
  Op op = Op::constant;
  std::vector<NodeId> operands;  // Always earlier nodes.
  Shape shape;
  Location where;
  std::string name;  // The variable that it was assigned to, if any.

  // The working format; an integer format or boolean where the arithmetic is exact.
  Format precision = Format::f32;
  Math math = Math::precise;

  int port = 0;
  double value = 0;
  double absolute = 0;
  Function function = Function::exp;
  Conversion conversion;
  // Of a cast that is part of the formula and not of its precision plan: a store, a step of a
  // quantizer, or a conversion to an integer.
  bool structural = false;

  int axis = 0;                       // Never negative.
  Format accumulator = Format::f32;   // Of a reduction or matmul.
  std::optional<std::int64_t> depth;  // Absent: any order at all.
  Unit unit = Unit::scalar;
  Order order = Order::any;
  bool sorted = true;  // Largest first.

  std::int64_t offset = 0;
  Shape strides;
};

// What the language calls the node's operation, such as "mean" or "rsqrt".
std::string_view name_of(const Node& node);

// How two 4-bit codes share a byte. A packed output is a u8 tensor whose last axis is half as long
// as its node's.
enum class Packing {
  none,
  pairs,   // Code 2i is the low half of byte i, and code 2i + 1 the high half.
  halves,  // In each block, code i is the low half of byte i and code i + block/2 the high half.
};

// A declared input or output: one buffer of the kernel, or one scalar.
struct Port {
  std::string name;
  Format format = Format::f32;
  Shape shape;
  Location where;
  // An input's leaf. For an output, the cast that stores it, with the same elements in order.
  NodeId node = 0;
  std::optional<double> value;  // Of a scalar input, already rounded to its format.
  Packing packing = Packing::none;
  std::int64_t packing_block = 0;
};

struct Program {
  std::string file;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

}  // namespace numoracle::ir
