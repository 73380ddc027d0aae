#include "oracle/evaluation.hpp"

#include <algorithm>
#include <atomic>

#include "evaluate/evaluate.hpp"
#include "oracle/form.hpp"
#include "oracle/rules/rules.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"

namespace numoracle::oracle {
namespace {

const Tensor& tensor_for(const ir::Port& port, const Tensors& tensors) {
  const auto found = tensors.find(port.name);
  if (found == tensors.end()) {
    throw InputError("no tensor was given for '{}'", port.name);
  }
  const Tensor& tensor = found->second;
  if (tensor.format() != port.format || tensor.size() != element_count(port.shape)) {
    throw InputError("'{}' is {}{}, but the reference declares {}{}", port.name,
                     name_of(tensor.format()), to_string(tensor.shape()), name_of(port.format),
                     to_string(port.shape));
  }
  return tensor;
}

// Without the rounding-interval check, a region is the stored values within one rounding error of
// the interval, on either side.
Bounds symmetric(const Bounds& unrounded, const Bounds& rounded, Format format) {
  const bool is_float = info(format).is_float;
  const double relative = is_float ? unit_roundoff(format) : 0;
  const double absolute = is_float ? smallest_subnormal(format) / 2 : 0.5;
  const Bounds reach = map_intervals(
      [relative, absolute](Interval x) {
        const double error = relative * std::abs(middle(x)) + absolute;
        return Interval{x.lo - error, x.hi + error};
      },
      unrounded);
  const Bounds within{rules::converted(reach.lo, grid_of({format, Rounding::up, true})),
                      rules::converted(reach.hi, grid_of({format, Rounding::down, true}))};
  Bounds result =
      map_intervals([](Interval x, Interval more) { return hull(more, x); }, rounded, within);
  for (std::size_t i = 0; !rounded.finite && i < result.size(); ++i) {
    if (!is_finite(rounded[i])) {
      result.set(i, rounded[i]);
    }
  }
  result.first = rounded.first;
  return result;
}

// Some elements say as much as all would. Uncertified ones are left out, unless there is no other.
double relative_width(const Bounds& value) {
  constexpr std::size_t most_measured = 128;
  double width = 0;
  double size = 0;
  bool is_lost = false;
  for (std::size_t i = 0; i < value.size(); i += (value.size() / most_measured) | 1) {
    const Interval x = value[i];
    is_lost = is_lost || is_uncertified(x);
    if (is_finite(x)) {
      width += x.hi - x.lo;
      size += std::max(std::abs(x.lo), std::abs(x.hi));
    }
  }
  return size > 0 && size < infinity ? std::min(width / size, 1.0) : is_lost ? 1 : 0;
}

}  // namespace

std::vector<Tensor> ordered_inputs(const ir::Program& program, const Tensors& inputs) {
  std::vector<Tensor> ordered;
  ordered.reserve(program.inputs.size());
  for (const ir::Port& port : program.inputs) {
    ordered.push_back(port.value ? Tensor() : tensor_for(port, inputs));
  }
  return ordered;
}

std::vector<Tensor> ordered_outputs(const ir::Program& program, const Tensors& outputs) {
  std::vector<Tensor> ordered;
  ordered.reserve(program.outputs.size());
  for (const ir::Port& port : program.outputs) {
    ordered.push_back(evaluate::unpacked(program, port, tensor_for(port, outputs)));
  }
  return ordered;
}

Conversion store_of(const ir::Program& program, int output) {
  return program.nodes[program.outputs[output].node].conversion();
}

Shape judged_shape(const ir::Program& program, int output) {
  const ir::Port& port = program.outputs[output];
  return port.packing == ir::Packing::none ? port.shape : program.nodes[port.node].shape;
}

Evaluation::Evaluation(const Steps& steps, const Data& data) : Evaluation(steps, data, nullptr) {}

Evaluation::Evaluation(const Steps& steps, const Data& data, std::vector<double>* widths)
    : steps_(steps),
      data_(data),
      staging_(staging_of(steps)),
      kept_(steps.steps.size()),
      widths_(widths) {
  for (const Stage& stage : staging_.kept) {
    kept_[stage.steps.back()] = keep(stage);
  }
}

void Evaluation::run(const Stage& stage, Parts tile,
                     const std::function<void(Call&, Bounds&)>& see) const {
  const auto [first_part, parts] = tile;
  const bool notes_widths =
      widths_ != nullptr && first_part <= stage.parts / 2 && stage.parts / 2 < first_part + parts;
  std::vector<Bounds> values(stage.steps.size());
  const auto value_of = [&](StepId id) -> Bounds& {
    return values[std::ranges::lower_bound(stage.steps, id) - stage.steps.begin()];
  };
  for (std::size_t place = 0; place < stage.steps.size(); ++place) {
    const StepId id = stage.steps[place];
    const Step& step = steps_.steps[id];
    const std::int64_t part_size = step.size / stage.parts;
    Call call{steps_,
              data_,
              id,
              step,
              {},
              first_part * part_size,
              static_cast<std::size_t>(parts * part_size)};
    call.operands.reserve(step.operands.size());
    for (std::size_t i = 0; i < step.operands.size(); ++i) {
      const Read read = staging_.reads[id][i];
      const Bounds& kept = kept_[step.operands[i]];
      const std::size_t kept_part = kept.size() / stage.parts;
      call.operands.push_back(read == Read::tile ? value_of(step.operands[i])
                              : read == Read::whole
                                  ? kept
                                  : kept.slice(first_part * kept_part, parts * kept_part));
    }
    Bounds& value = values[place];
    if (call.size > 0) {
      value = step.rule->bound(call);
      value.form = nullptr;
      if (step.has_form) {
        attach_form(call, value);
      }
    }
    value.first = call.first;
    if (notes_widths) {
      (*widths_)[id] = relative_width(value);
    }
    see(call, value);
    for (const StepId released : stage.releases[place]) {
      value_of(released) = {};
    }
  }
}

// The high ends take no memory unless some tile has any.
Bounds Evaluation::keep(const Stage& stage) const {
  const std::size_t size = steps_.steps[stage.steps.back()].size;
  Bounds whole = Bounds::unset(size);
  struct Piece {
    std::size_t first = 0;
    std::size_t size = 0;
    bool is_exact = true;
    bool finite = true;
  };
  std::vector<Piece> pieces(stage.tiles());
  parallel_for(stage.tiles(), [&](std::size_t tile, int /*thread*/) {
    run(stage, stage.tile(tile), [&](const Call& call, const Bounds& value) {
      if (call.id == stage.steps.back()) {
        pieces[tile] = {static_cast<std::size_t>(call.first), call.size, value.is_exact(),
                        value.finite};
        std::ranges::copy(value.lo.span(), whole.lo.data() + call.first);
        if (!value.is_exact()) {
          std::ranges::copy(value.hi.span(), whole.hi.data() + call.first);
        }
      }
    });
  });
  whole.finite = std::ranges::all_of(pieces, &Piece::finite);
  if (std::ranges::all_of(pieces, &Piece::is_exact)) {
    whole.hi = whole.lo;
    return whole;
  }
  for (const Piece& piece : pieces) {
    if (piece.is_exact) {
      std::copy_n(whole.lo.data() + piece.first, piece.size, whole.hi.data() + piece.first);
    }
  }
  return whole;
}

Tile Evaluation::regions_of(const Stage& stage, Parts tile) const {
  Tile regions;
  run(stage, tile, [&](const Call& call, const Bounds& value) {
    for (const int output : stage.outputs) {
      if (steps_.stores[output] == call.id) {
        const Bounds& unrounded = call.operands[0];
        const bool is_plain = steps_.options.rounding_interval || call.step.held == Format::boolean;
        regions.push_back(
            {output, unrounded, is_plain ? value : symmetric(unrounded, value, call.step.held)});
      }
    }
  });
  return regions;
}

void Evaluation::for_each_tile(const std::function<bool(const Tile&, int)>& visit) const {
  std::atomic<bool> goes_on = true;
  for (const Stage& stage : staging_.final) {
    parallel_for(stage.tiles(), [&](std::size_t tile, int thread) {
      if (goes_on && !visit(regions_of(stage, stage.tile(tile)), thread)) {
        goes_on = false;
      }
    });
  }
}

Regions Evaluation::regions_around(int output, std::int64_t position, std::int64_t reach) const {
  const Stage& stage = *std::ranges::find_if(staging_.final, [output](const Stage& candidate) {
    return std::ranges::count(candidate.outputs, output) > 0;
  });
  const std::int64_t part_size = steps_.steps[steps_.stores[output]].size / stage.parts;
  const std::int64_t first = std::max<std::int64_t>(position - reach, 0) / part_size;
  const std::int64_t end = std::min((position + reach) / part_size + 1, stage.parts);
  const Tile tile = regions_of(stage, {first, end - first});
  return *std::ranges::find(tile, output, &Regions::output);
}

}  // namespace numoracle::oracle
