// Defines block-scaled quantizers and 4-bit packing, as casts and arithmetic.

#include <algorithm>
#include <ranges>

#include "numeric/encoding.hpp"
#include "reference/builtins.hpp"

namespace numoracle::reference {
namespace {

// This is a tensor's shape with each blocked axis split in two: which block, and where in it.
struct Blocks {
  Shape split;
  std::vector<int> inner_axes;  // These are axes of `split`.
  Shape counts;                 // This is the shape of the scales.
};

// `extents` gives a block's extent on each axis of `shape`.
Blocks blocks_of(const Graph& graph, const Shape& shape, const Shape& extents) {
  Blocks blocks;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t extent = extents[axis];
    const bool whole = extent == shape[axis];
    if (!whole && (extent < 1 || shape[axis] % extent != 0)) {
      graph.fail("blocks of {} do not divide an axis of {}", extent, shape[axis]);
    }
    blocks.counts.push_back(whole ? 1 : shape[axis] / extent);
    if (!whole) {
      blocks.split.push_back(blocks.counts.back());
    }
    if (whole || extent > 1) {
      blocks.inner_axes.push_back(static_cast<int>(blocks.split.size()));
      blocks.split.push_back(extent);
    }
  }
  return blocks;
}

Blocks written_blocks(const BuiltinCall& call, const Shape& shape) {
  Shape extents;
  if (call.has("block") && call.value("block").kind != Evaluated::Kind::word) {
    extents = call.integers("block");
  } else if (call.word("block") == "tensor") {
    extents = shape;
  } else if (!shape.empty()) {
    extents = {shape.back()};
  }
  if (extents.size() > shape.size()) {
    call.graph.fail("a block of {} has more axes than {}", to_string(extents), to_string(shape));
  }
  extents.insert(extents.begin(), shape.size() - extents.size(), 1);
  return blocks_of(call.graph, shape, extents);
}

Term largest_magnitude(Graph& graph, const Term& split, const Blocks& blocks) {
  Term largest = graph.apply(ir::Op::abs, {split});
  for (const auto axis : std::views::reverse(blocks.inner_axes)) {
    if (blocks.split[axis] != 1) {
      largest = graph.along_axis(ir::Op::amax, {.axis = axis}, largest);
    }
  }
  return largest;
}

// Gives the value that the elements are divided by, or that their factor is computed from.
Term divisor_of(const BuiltinCall& call, const Term& largest, const Term& unrounded,
                const Term& scale) {
  const std::string rule = call.word("apply");
  if (rule == "inverse") {
    return largest;
  }
  return call.graph.mark_stored(rule == "unrounded" ? unrounded : scale, true);
}

Term scaled(const BuiltinCall& call, const Term& split, Term divisor, const Term& limit) {
  Graph& graph = call.graph;
  const std::string rule = call.word("apply");
  if (rule == "inverse") {
    return graph.apply(ir::Op::multiply, {split, graph.apply(ir::Op::divide, {limit, divisor})});
  }
  if (call.has("tensor_scale")) {
    divisor = graph.apply(ir::Op::divide, {divisor, call.term("tensor_scale")});
  }
  if (rule == "multiply") {
    return graph.apply(ir::Op::multiply,
                       {split, graph.apply(ir::Op::divide, {Term::real(1), divisor})});
  }
  return graph.apply(ir::Op::divide, {split, divisor});
}

// Says whether the divisor is above zero for every input, so that it needs no guard.
bool is_never_zero(const BuiltinCall& call, Format scale_format, double limit) {
  const std::string rule = call.word("apply");
  const double floor = call.has("floor") ? call.term("floor").known.value_or(0) : 0;
  if (rule == "inverse") {
    return floor >= smallest_normal(call.graph.working.precision);
  }
  if (rule != "unrounded" && scale_format == Format::e8m0) {
    return true;
  }
  const double least =
      std::max(call.has("tensor_scale") ? 0 : floor / limit,
               call.has("min_scale") ? call.term("min_scale").known.value_or(0) : 0);
  return least >=
         std::max(smallest_normal(scale_format), smallest_normal(call.graph.working.precision));
}

Evaluated quantize(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Format format = call.format("format");
  const Format scale_format = call.has("scale") ? call.format("scale") : Format::f32;
  if (!info(scale_format).is_float) {
    graph.fail("a scale needs a floating-point format, not {}", name_of(scale_format));
  }
  const Term limit = Term::real(call.number("limit", info(format).max));
  if (!(*limit.known > 0)) {
    graph.fail("'limit' must be above 0");
  }
  const Shape shape = graph.shape(x);
  const Blocks blocks = written_blocks(call, shape);
  const Term split = graph.reshape(x, blocks.split);

  Term largest = largest_magnitude(graph, split, blocks);
  if (call.has("floor")) {
    largest = graph.apply(ir::Op::maximum, {largest, call.term("floor")});
  }
  Term unrounded = graph.apply(ir::Op::divide, {largest, limit});
  if (call.has("tensor_scale")) {
    unrounded = graph.apply(ir::Op::multiply, {unrounded, call.term("tensor_scale")});
  }
  if (call.has("min_scale")) {
    unrounded = graph.apply(ir::Op::maximum, {unrounded, call.term("min_scale")});
  }
  const Conversion to_scale{
      .format = scale_format,
      .rounding = *parse_rounding(call.word("scale_round")),
      .saturate = info(scale_format).saturates || scale_format == Format::e8m0};
  const Term scale = graph.cast(unrounded, to_scale, true);

  const Term divisor = divisor_of(call, largest, unrounded, scale);
  Term exact;
  if (is_never_zero(call, scale_format, *limit.known)) {
    exact = scaled(call, split, divisor, limit);
  } else {
    const Term is_zero = graph.apply(ir::Op::equal, {divisor, Term::real(0)});
    const Term guarded = graph.apply(ir::Op::where, {is_zero, Term::real(1), divisor});
    exact =
        graph.apply(ir::Op::where, {is_zero, Term::real(0), scaled(call, split, guarded, limit)});
  }
  Conversion to_code = call.conversion(format, "round");
  to_code.saturate = call.number("saturate", 1) != 0;
  return Evaluated::of_items({graph.cast(graph.reshape(exact, shape), to_code, true),
                              graph.reshape(scale, blocks.counts)});
}

Evaluated dequantize(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term codes = call.term("codes");
  const Term scale = call.term("scale");
  const Shape shape = graph.shape(codes);
  Shape counts = graph.shape(scale);
  const auto refuse = [&] {
    graph.fail("scales of {} do not divide codes of {} into blocks", to_string(graph.shape(scale)),
               to_string(shape));
  };
  if (counts.size() > shape.size()) {
    refuse();
  }
  counts.insert(counts.begin(), shape.size() - counts.size(), 1);
  Shape extents = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (counts[axis] == shape[axis]) {
      extents[axis] = 1;
    } else if (counts[axis] > 0 && shape[axis] % counts[axis] == 0) {
      extents[axis] /= counts[axis];
    } else {
      refuse();
    }
  }
  const Blocks blocks = blocks_of(graph, shape, extents);
  Shape per_block = blocks.split;
  for (const int axis : blocks.inner_axes) {
    per_block[axis] = 1;
  }
  Term values = graph.apply(ir::Op::multiply,
                            {graph.reshape(codes, blocks.split), graph.reshape(scale, per_block)});
  if (call.has("tensor_scale")) {
    values = graph.apply(ir::Op::divide, {values, call.term("tensor_scale")});
  }
  return graph.reshape(values, shape);
}

// Gives twice the distance between the two codes of a byte. `codes` is the length of a row.
std::int64_t packing_block(const BuiltinCall& call, std::int64_t codes) {
  const std::int64_t block = call.has("block") ? call.positive("block") : 2;
  if (block % 2 != 0 || codes % block != 0) {
    call.graph.fail("a row of {} codes does not fall into even blocks of {}", codes, block);
  }
  return block;
}

std::int64_t row_length(const Graph& graph, const Term& term) {
  return graph.shape(term)[graph.axis(-1, graph.rank(term))];
}

Evaluated pack(BuiltinCall& call) {
  Evaluated packed = call.term("codes");
  packed.kind = Evaluated::Kind::packed;
  packed.packing_block = packing_block(call, row_length(call.graph, packed.term));
  return packed;
}

Evaluated unpack(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term bytes = call.term("bytes");
  if (bytes.domain != Domain::integer || call.format("format") != Format::e2m1) {
    graph.fail("unpack takes a u8 tensor and the format e2m1");
  }
  const std::int64_t length = 2 * row_length(graph, bytes);
  const std::int64_t block = packing_block(call, length);
  Shape shape = graph.shape(bytes);
  Shape split = shape;
  split.back() = length / block;
  split.push_back(block / 2);
  shape.back() = length;

  constexpr int code_count = 16;
  const Term radix = Term::integer(code_count);
  const Term both = graph.reshape(bytes, split);
  const Term high = graph.floor_divide(both, radix);
  const Term low =
      graph.apply(ir::Op::subtract, {both, graph.apply(ir::Op::multiply, {high, radix})});
  const Term codes = graph.reshape(graph.concat({low, high}, graph.rank(both) - 1), shape);
  std::vector<Term> table;
  table.reserve(code_count);
  for (int code = 0; code < code_count; ++code) {
    table.push_back(graph.reshape(Term::real(decode(code, Format::e2m1)), {1}));
  }
  return graph.cast(graph.take(graph.concat(table, 0), codes), default_conversion(Format::e2m1),
                    true);
}

}  // namespace

void add_quantizers(Builtins& table) {
  table["quantize"] = {{{"x", "format", "block", "scale", "scale_round", "limit", "floor",
                         "min_scale", "tensor_scale", "apply", "round", "saturate"},
                        2},
                       quantize};
  table["dequantize"] = {{{"codes", "scale", "tensor_scale"}, 2}, dequantize};
  table["pack"] = {{{"codes", "block"}, 1}, pack};
  table["unpack"] = {{{"bytes", "format", "block"}, 2}, unpack};
}

}  // namespace numoracle::reference
