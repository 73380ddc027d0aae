#include "inputs/integers.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

namespace numoracle::inputs {
namespace {

// With this many bits in a typical value, many values have 12, which is one more than tf32 keeps.
constexpr int most_typical_bits = 10;
// A tensor core adds FP8 products in this many bits.
constexpr int fp8_sum_bits = 14;

double power_of_two_below(double x) {
  return x > 0 ? std::ldexp(1.0, std::ilogb(x)) : 0;
}

double nearest_power_of_two(double x) {
  return power_of_two_below(x * std::numbers::sqrt2);
}

// This is an estimate of the values of a node. It only steers the drawing: the oracle decides for
// itself which sums are exact.
struct Grain {
  double quantum = 0;  // This power of two divides the values. It is zero if none is known to.
  double size = 0;     // This is their root mean square.
  double mean = 0;     // This bounds the magnitude of their mean.
  int precision = 0;   // This is that of the format which they were last stored in.
  // These have a bit for each input that sets the quantum, by its position modulo 64.
  std::uint64_t inputs = 0;
  // If the values come from a sum, its partial sums reach this far, and it holds this many quanta.
  double reach = 0;
  double capacity = infinity;

  bool overflows() const { return quantum > 0 && reach >= capacity * quantum; }
};

Grain grain_of_number(double x) {
  if (x == 0 || !std::isfinite(x)) {
    return {.quantum = infinity};
  }
  // A number of many bits, such as 0.1, would take them all from the inputs and gain nothing.
  const double finest = power_of_two_below(std::abs(x)) / 256;
  double quantum = 256 * finest;
  while (quantum >= finest && std::fmod(x, quantum) != 0) {
    quantum /= 2;
  }
  return {quantum >= finest ? quantum : 0, std::abs(x), std::abs(x)};
}

Grain grain_of_product(const Grain& a, const Grain& b) {
  const double size = a.size * b.size;
  const bool may_be_square = (a.inputs & b.inputs) != 0;
  return {.quantum = a.quantum > 0 && b.quantum > 0 ? a.quantum * b.quantum : 0,
          .size = size,
          .mean = may_be_square ? size : a.mean * b.mean,
          .precision = std::max(a.precision, b.precision),
          .inputs = a.inputs | b.inputs,
          .reach = std::max(a.reach * b.size, b.reach * a.size),
          .capacity = std::min(a.capacity, b.capacity)};
}

Grain grain_of_addition(const Grain& a, const Grain& b) {
  constexpr double far_out = 6;  // Few values are more than this many times the typical one.
  const double reach = std::max(a.reach, far_out * a.size) + std::max(b.reach, far_out * b.size);
  return {
      .quantum = std::min(a.quantum, b.quantum),
      .size = a.size + b.size,
      .mean = a.mean + b.mean,
      .precision = std::max(a.precision, b.precision),
      .inputs = (a.quantum <= b.quantum ? a.inputs : 0) | (b.quantum <= a.quantum ? b.inputs : 0),
      .reach = a.reach + b.reach > 0 ? reach : 0,
      .capacity = std::min(a.capacity, b.capacity)};
}

// The terms of one sign add up to half of Σ|x| + |Σx|. The count has room for a row's luck.
Grain grain_of_sum(Grain terms, double count, int bits) {
  terms.reach = (count + 6 * std::sqrt(count) + 8) * (terms.size + terms.mean) / 2;
  terms.capacity = std::ldexp(1.0, bits);
  terms.size = std::sqrt(count * terms.size * terms.size + count * count * terms.mean * terms.mean);
  terms.mean *= count;
  return terms;
}

struct Lattice {
  Grain grain;          // This describes the input as it was drawn, with the quantum that it gets.
  double coarsest = 0;  // The quantum may double up to this.
  // The first operand of an f32 product gives up its bits last, so that it shows tf32.
  bool keeps_bits = false;
};

class QuantumSearch {
 public:
  QuantumSearch(const ir::Program& program, std::vector<Lattice>& lattices)
      : program_(program), lattices_(lattices) {}

  // Takes a bit from one input at a time, until every sum fits or its inputs have none to give.
  void run() {
    while (Lattice* finest = next_to_coarsen()) {
      finest->grain.quantum *= 2;
    }
  }

 private:
  static bool has(std::uint64_t inputs, std::size_t index) {
    return (inputs >> index % 64 & 1) != 0;
  }

  Lattice* finest_of(std::uint64_t inputs) {
    const auto claim = [](const Lattice& x) {
      return std::pair(!x.keeps_bits, x.grain.size / x.grain.quantum);
    };
    Lattice* finest = nullptr;
    for (std::size_t i = 0; i < lattices_.size(); ++i) {
      Lattice& lattice = lattices_[i];
      if (has(inputs, i) && lattice.grain.quantum < lattice.coarsest &&
          (finest == nullptr || claim(lattice) > claim(*finest))) {
        finest = &lattice;
      }
    }
    return finest;
  }

  Lattice* next_to_coarsen() {
    grains_.clear();
    for (const ir::Node& node : program_.nodes) {
      Grain grain = grain_of(node);
      const std::uint64_t too_fine = grain.overflows() ? grain.inputs : too_fine_for_tf32(node);
      if (Lattice* finest = finest_of(too_fine)) {
        return finest;
      }
      // A mean or a variance is divided, and a sum that overflows has rounded.
      const bool divides = node.op == ir::Op::mean || node.op == ir::Op::var;
      grains_.push_back(divides || grain.overflows() ? Grain{} : grain);
    }
    return nullptr;
  }

  static bool uses_tensor_cores(const ir::Node& node) {
    return node.op == ir::Op::matmul &&
           node.as<ir::Contraction>().unit == ir::MatmulUnit::tensor_core;
  }

  // Where the reference admits tf32, nothing is exact unless the operands fit that format.
  std::uint64_t too_fine_for_tf32(const ir::Node& node) const {
    const int bits = info(Format::tf32).precision;
    std::uint64_t inputs = 0;
    for (std::size_t i = 0; uses_tensor_cores(node) && i < 2; ++i) {
      const Grain& x = grains_[node.operands[i]];
      const bool is_cut = x.precision > bits && 6 * x.size > std::ldexp(x.quantum, bits);
      inputs |= x.quantum > 0 && is_cut ? x.inputs : 0;
    }
    return inputs;
  }

  Grain grain_of_input(const ir::Node& node) const {
    const int index = node.as<ir::PortIndex>().index;
    if (const std::optional<double> scalar = program_.inputs[index].value) {
      return grain_of_number(*scalar);
    }
    Grain grain = lattices_[index].grain;
    // Rounding makes values larger on the whole, since none becomes zero.
    const double quantum = lattices_[index].coarsest > 0 ? grain.quantum : 0;
    grain.size = std::max(std::sqrt(grain.size * grain.size + quantum * quantum / 4), quantum);
    return grain;
  }

  Grain grain_of_matmul(const ir::Node& node) {
    const Grain& a = grains_[node.operands[0]];
    const Grain terms = grain_of_product(a, grains_[node.operands[1]]);
    int bits = info(node.accumulation().format).precision;
    if (uses_tensor_cores(node) && terms.precision <= info(Format::e4m3).precision) {
      bits = std::min(bits, fp8_sum_bits);
    }
    if (!uses_tensor_cores(node) && a.precision > info(Format::tf32).precision) {
      for (std::size_t i = 0; i < lattices_.size(); ++i) {
        lattices_[i].keeps_bits = lattices_[i].keeps_bits || has(a.inputs, i);
      }
    }
    const auto count = static_cast<double>(program_.nodes[node.operands[0]].shape.back());
    const Grain sum = grain_of_sum(terms, count, bits);
    return node.operands.size() > 2 ? grain_of_addition(sum, grains_[node.operands[2]]) : sum;
  }

  // An operation that picks among its operands may keep one sign only.
  Grain grain_of_choice(const ir::Node& node) const {
    Grain all{.quantum = infinity};
    double size = 0;
    for (std::size_t i = node.op == ir::Op::where ? 1 : 0; i < node.operands.size(); ++i) {
      all = grain_of_addition(all, grains_[node.operands[i]]);
      size = std::max(size, grains_[node.operands[i]].size);
    }
    return {all.quantum, size, size, all.precision, all.inputs};
  }

  Grain grain_of(const ir::Node& node) {
    using enum ir::Op;
    const ir::Op op = node.op;
    const auto operand = [&](std::size_t which) { return grains_[node.operands[which]]; };
    if (op == input) {
      return grain_of_input(node);
    }
    if (op == constant) {
      return grain_of_number(node.as<ir::Literal>().value);
    }
    if (node.traits().yields == ir::Yields::truths) {
      return grain_of_number(1);
    }
    if (op == add || op == subtract) {
      return grain_of_addition(operand(0), operand(1));
    }
    if (op == multiply || op == fma) {
      const Grain product = grain_of_product(operand(0), operand(1));
      return op == fma ? grain_of_addition(product, operand(2)) : product;
    }
    if (op == power && operand(1).quantum == 2 && operand(1).size == 2) {
      return grain_of_product(operand(0), operand(0));
    }
    if (op == abs || op == minimum || op == maximum || op == where || op == concat) {
      return grain_of_choice(node);
    }
    const bool adds = op == matmul || op == sum || op == cumsum || op == mean || op == var;
    if (adds && info(node.accumulation().format).is_float) {
      return op == matmul ? grain_of_matmul(node)
                          : grain_of_sum(operand(0), extent_of_line(node),
                                         info(node.accumulation().format).precision);
    }
    return passes_on(node) ? with_format(node, operand(0)) : Grain{};
  }

  double extent_of_line(const ir::Node& node) const {
    return static_cast<double>(program_.nodes[node.operands[0]].shape[node.axis()]);
  }

  // A value that is rounded stays a multiple of its quantum, unless it was scaled first.
  static bool passes_on(const ir::Node& node) {
    const ir::OpClass category = node.traits().category;
    const bool blurs = node.op == ir::Op::allow || node.op == ir::Op::approximate;
    return node.op == ir::Op::negate || category == ir::OpClass::movement ||
           (category == ir::OpClass::mark && !blurs);
  }

  static Grain with_format(const ir::Node& node, Grain grain) {
    if (node.op == ir::Op::cast) {
      grain.precision = info(node.conversion().format).precision;
      grain.reach = 0;
      grain.capacity = infinity;
    }
    return grain;
  }

  const ir::Program& program_;
  std::vector<Lattice>& lattices_;
  std::vector<Grain> grains_;
};

void replace_values(Tensor& tensor, const auto& replacement) {
  TensorDraft draft(tensor.format(), tensor.shape(), 0);
  std::ranges::transform(tensor.values(), draft.values.begin(), replacement);
  tensor = draft.rounded();
}

double nearest_scale(double x, const Leeway& leeway) {
  double scale = nearest_power_of_two(x);
  scale *= scale < leeway.low ? 2 : (scale > leeway.high ? 0.5 : 1);
  return scale >= leeway.low && scale <= leeway.high ? scale : x;
}

double nearest_multiple(double x, double quantum, const Leeway& leeway) {
  const double lowest = std::ceil(leeway.low / quantum);
  const double highest = std::floor(leeway.high / quantum);
  const double whole = std::clamp(std::round(x / quantum), lowest, highest);
  const bool goes_down = highest < 1 || (x < 0 && lowest <= -1);
  return quantum * (whole != 0 ? whole : (goes_down ? -1 : 1));
}

// `leeway` is null for an input that stays as it is.
Lattice lattice_of(const Tensor& tensor, const Leeway* leeway) {
  const FormatInfo& format = info(tensor.format());
  double sum = 0;
  double squares = 0;
  double least = infinity;
  double most = 0;
  for (const double x : tensor.values()) {
    sum += x;
    squares += x * x;
    least = std::min(least, std::abs(x));
    most = std::max(most, std::abs(x));
  }
  const auto count = static_cast<double>(std::max<std::int64_t>(tensor.size(), 1));
  Lattice lattice{{0, std::sqrt(squares / count), std::abs(sum) / count, format.precision}};
  if (!format.is_float) {
    lattice.grain.quantum = 1;
  } else if (leeway != nullptr && leeway->is_scale) {
    lattice.grain.quantum = power_of_two_below(least);
  } else if (leeway != nullptr && most > 0 && leeway->low < leeway->high) {
    const int bits = std::min(format.precision - 1, most_typical_bits);
    const double finest = std::ldexp(nearest_power_of_two(lattice.grain.size), -bits);
    lattice.coarsest = power_of_two_below(std::min(most, (leeway->high - leeway->low) / 2));
    lattice.grain.quantum =
        std::min(std::max(finest, smallest_normal(tensor.format())), lattice.coarsest);
  }
  return lattice;
}

}  // namespace

void round_to_integers(const ir::Program& program, const std::map<std::string, Leeway>& leeways,
                       Tensors& inputs) {
  std::vector<Lattice> lattices(program.inputs.size());
  for (std::size_t i = 0; i < lattices.size(); ++i) {
    const ir::Port& port = program.inputs[i];
    const auto found = leeways.find(port.name);
    const Leeway* leeway = found != leeways.end() ? &found->second : nullptr;
    if (leeway != nullptr && leeway->is_scale) {
      replace_values(inputs.at(port.name), [&](double x) { return nearest_scale(x, *leeway); });
    }
    if (!port.value) {
      lattices[i] = lattice_of(inputs.at(port.name), leeway);
      lattices[i].grain.inputs = std::uint64_t{1} << i % 64;
    }
  }
  QuantumSearch(program, lattices).run();
  for (std::size_t i = 0; i < lattices.size(); ++i) {
    const std::string& name = program.inputs[i].name;
    if (lattices[i].coarsest > 0) {
      replace_values(inputs.at(name), [&, &leeway = leeways.at(name)](double x) {
        return nearest_multiple(x, lattices[i].grain.quantum, leeway);
      });
    }
  }
}

}  // namespace numoracle::inputs
