// The oracle evaluates a reference as steps on flat arrays, each bounded by one rule.
//
// Broadcasts, conversions of operands and flushing are steps of their own, a product is one step
// however it was written, and every reduction runs along contiguous rows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "oracle/arithmetic.hpp"
#include "oracle/bounds.hpp"
#include "oracle/oracle.hpp"

namespace numoracle::oracle {

using StepId = std::int32_t;

struct Call;

// How the errors that are being followed pass through a step.
enum class Flow {
  elementwise,  // Each element of the result gets those of the same element of each operand.
  summed,       // Those of a row are added up, and only errors that its elements share stay known.
  repeated,     // One element goes to many, and again only shared errors stay known.
  shared,       // All that is still unnamed becomes one error that every reader shares.
};

// A way to bound a step. A pass that treats some rules apart tests a trait, never which rule it is.
struct Rule {
  // Gives the intervals that hold whatever a conforming kernel computes from the operands.
  Bounds (*bound)(const Call&);
  // Gives the same result as a linear form. It is null where errors cannot be followed through.
  Form (*linearise)(const Call&, const Bounds& result) = nullptr;
  Flow flow = Flow::elementwise;

  bool is_constant = false;  // Every element is Step::number.
  bool is_view = false;      // It reads its operand through Step::axes, and adds no error.
  // It multiplies its operands, so a compiler may fuse its last rounding into a reader's FMA.
  bool is_product = false;
  // All uses within one element see the same value. That fails for a product, and for anything
  // that ends in a division.
  bool is_computed_once = false;
  bool accumulates = false;        // It adds up terms as its node's Accumulation says.
  bool concentrates = false;       // Statistical mode bounds each of its rows with a probability.
  bool wants_large_tiles = false;  // Each tile pays for a pass over a whole operand.
};

// This is one axis of a view.
struct Axis {
  std::int64_t extent = 1;
  std::int64_t stride = 0;

  auto operator<=>(const Axis&) const = default;
};

// Returns where the element at a row-major position of a view lies in what it views.
inline std::int64_t source_position(const std::vector<Axis>& axes, std::int64_t position) {
  std::int64_t source = 0;
  for (std::size_t i = axes.size(); i-- > 0; position /= axes[i].extent) {
    source += position % axes[i].extent * axes[i].stride;
  }
  return source;
}

struct Step {
  const Rule* rule = nullptr;
  std::vector<StepId> operands;  // They are always earlier steps.
  ir::NodeId node = 0;           // The step comes from this node, and takes its settings from it.
  DeclaredArithmetic arithmetic;

  std::int64_t size = 0;
  // The step and its operands can be cut into this many equal parts that ignore each other.
  std::int64_t parts = 0;
  std::optional<int> whole_operand;  // Any part may read this operand anywhere.
  std::int64_t row = 0;              // Where the rule has rows, an operand's rows have this length.

  Format held = Format::f64;  // This format holds the value, unless the kernel keeps it wider.
  bool never_wider = false;   // This is true of an input, a cast, and a value picked from those.
  bool has_named_format = false;  // The reference names the format: never_wider, or `allow`.
  // A value that is kept wider than `held`, as the result of `allow` may be, passes through this
  // format too. A reader whose format does not hold it may round the value again. Every format
  // holds the default.
  Format carried = Format::boolean;
  // A value that comes from a `maybe` has this named format in a kernel that does round there.
  std::optional<Format> rounded_to;
  bool is_flushed = false;  // The bound already allows for flushing.

  // The following are settings of single rules.
  Format unit_format = Format::f64;  // A tensor core multiplies in this. It is f64 if none is used.
  double number = 0;  // This is a constant's value, or a product's error beyond its roundings.
  int roundings = 0;  // A product rounds this many times.
  std::int64_t offset = 0;
  std::vector<Axis> axes;     // A view reads through these, and a matmul finds a batch's `b`.
  std::optional<int> output;  // This output stores the choice of a top_k.
  bool is_running = false;    // A sum may be a running mean, or a softmax may be divided out late.
  // In the sum or matmul after a softmax that is divided out late, this is the most that the
  // softmax's total can be.
  double late_divisor = 0;

  // The following say which errors are followed; see tracking.cpp.
  bool has_form = false;
  bool names_error = false;
  // Roundings may concentrate along rows of this length, in a later sum.
  std::int64_t noise_row = 0;
};

struct Steps {
  ir::Program program;
  Options options;
  std::vector<Step> steps;
  std::vector<StepId> stores;  // These are the casts that store the outputs.
  bool reads_outputs = false;  // This says whether some regions depend on what the kernel stored.
  double deviations = 0;       // This is λ in statistical mode, and zero in fixed-input mode.
};

// `ideal` lists nodes to treat as free of error, which shows what they add to a region.
Steps lower(const ir::Program& program, const Options& options,
            const std::vector<ir::NodeId>& ideal = {});

// Sets has_form, names_error and noise_row.
void choose_tracked_errors(Steps& steps);

// These are the tensors of one evaluation, in the order of the program's ports.
struct Data {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;  // They are unpacked, and absent while they are not known.
};

// A call is the evaluation of one step on one tile.
struct Call {
  const Steps& steps;
  const Data& data;
  StepId id;
  const Step& step;
  std::vector<Bounds> operands;
  std::int64_t first;  // The tile starts at this position of the step's result.
  std::size_t size;

  const ir::Node& node() const { return steps.program.nodes[step.node]; }
  const Profile& profile() const { return *steps.options.profile; }
  const Step& operand_step(std::size_t i) const { return steps.steps[step.operands[i]]; }
  Origin origin() const { return {step.node}; }

  // Returns row `index` of the first operand.
  Bounds row(std::size_t index) const { return operands[0].slice(index * step.row, step.row); }
};

}  // namespace numoracle::oracle
