#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>

#include "device/emulator/decode/passes.hpp"
#include "device/emulator/lanes.hpp"

namespace numoracle::device::emulator {
namespace {

using Role = Instruction::Role;

std::span<RowId> outputs_of(Instruction& instruction) {
  return std::span(instruction.rows).first(instruction.outputs);
}

std::span<RowId> inputs_of(Instruction& instruction) {
  return std::span(instruction.rows).subspan(instruction.outputs);
}

struct RowFacts {
  u32 writes = 0;
  u32 reads = 0;
  u32 reads_by_sums = 0;
  // This is the stretch of its last write. A stretch is a basic block with those that continue it.
  Instruction* writer = nullptr;
  u32 stretch = 0;
  u32 position = 0;
  bool in_loop = false;
  u32 first_read = UINT32_MAX;  // This is a position among the instructions.
};

class Simplifier {
 public:
  explicit Simplifier(Kernel& kernel) : kernel_(kernel) {}

  void propagate_copies() {
    gather_facts();
    std::vector<RowId> source(kernel_.rows);
    std::iota(source.begin(), source.end(), 0);
    each_instruction([&](Instruction& instruction) {
      if (instruction.role != Role::copy) {
        return;
      }
      const RowId to = instruction.rows[0];
      const RowId from = source[instruction.rows[1]];
      if (always_equal(facts_[to], facts_[from])) {
        source[to] = from;
      }
    });
    each_instruction([&](Instruction& instruction) {
      for (RowId& row : inputs_of(instruction)) {
        row = source[row];
      }
    });
  }

  void remove_dead_code() {
    gather_facts();
    for (auto& block : std::views::reverse(kernel_.blocks)) {
      for (Instruction& next : std::views::reverse(block.body)) {
        if (is_dead(next)) {
          next.run = nullptr;
          for (const RowId row : inputs_of(next)) {
            --facts_[row].reads;
          }
        }
      }
      std::erase_if(block.body, [](const Instruction& dead) { return dead.run == nullptr; });
    }
  }

  // A product's inputs are (a, b, flush mask), and a sum's are (x, y, sign flip of y, flush mask).
  // The fused form takes (a, b, their sign flip, c, its sign flip, flush mask).
  void fuse_products() {
    gather_facts();
    const RowId zero = kernel_.rows++;
    kernel_.presets.push_back({Preset::Kind::constant, 0, zero});
    facts_.emplace_back();
    each_instruction([&](Instruction& sum) {
      if (sum.role != Role::sum) {
        return;
      }
      const std::size_t width = sum.outputs;
      const std::span<RowId> inputs = inputs_of(sum);
      const RowId flip = inputs[2 * width];
      for (const std::size_t side : {0, 1}) {
        Instruction* product = fusable_product(sum, inputs[side * width]);
        if (product == nullptr) {
          continue;
        }
        std::vector<RowId> rows;
        const auto append = [&](std::span<RowId> part) {
          std::copy(part.begin(), part.end(), std::back_inserter(rows));
        };
        append(outputs_of(sum));
        append(inputs_of(*product).first(2 * width));
        rows.push_back(side == 1 ? flip : zero);
        append(inputs.subspan((1 - side) * width, width));
        rows.push_back(side == 0 ? flip : zero);
        rows.push_back(inputs.back());
        sum.rows = std::move(rows);
        sum.run = sum.other;
        sum.role = Role::pure;
        return;
      }
    });
  }

 private:
  template <typename Visit>
  void each_instruction(Visit visit) {
    stretch_ = 0;
    position_ = 0;
    for (u32 index = 0; index < kernel_.blocks.size(); ++index) {
      BasicBlock& block = kernel_.blocks[index];
      stretch_ += block.continues && kernel_.blocks[index - 1].next == index ? 0 : 1;
      in_loop_ = block.loop_depth > 0;
      for (Instruction& instruction : block.body) {
        ++position_;
        visit(instruction);
      }
      ++position_;
      visit(block.last);
    }
  }

  void gather_facts() {
    facts_.assign(kernel_.rows, {});
    copied_at_.clear();
    each_instruction([&](Instruction& instruction) {
      for (const RowId row : inputs_of(instruction)) {
        ++facts_[row].reads;
        facts_[row].reads_by_sums += instruction.role == Role::sum ? 1 : 0;
        facts_[row].first_read = std::min(facts_[row].first_read, position_);
      }
      for (const RowId row : outputs_of(instruction)) {
        RowFacts& facts = facts_[row];
        ++facts.writes;
        facts.writer = &instruction;
        facts.stretch = stretch_;
        facts.position = position_;
        facts.in_loop = in_loop_;
      }
      const bool is_copy = instruction.role == Role::copy;
      copied_at_.push_back(is_copy ? instruction.rows[0] : no_row);
    });
  }

  // Says whether every read of a copy could read its source instead: the source must not change
  // between the one and the other.
  static bool always_equal(const RowFacts& copy, const RowFacts& source) {
    if (copy.writes != 1 || source.writes > 1 || copy.first_read <= copy.position) {
      return false;
    }
    return source.writes == 0 ||
           (source.position < copy.position && (source.stretch == copy.stretch || !source.in_loop));
  }

  bool is_dead(Instruction& instruction) const {
    const std::span<RowId> outputs = outputs_of(instruction);
    return instruction.role != Role::effect &&
           std::all_of(outputs.begin(), outputs.end(),
                       [&](RowId row) { return facts_[row].reads == 0; });
  }

  // Fuses as ptxas does: within straight-line code, and only if nothing but sums needs the product.
  Instruction* fusable_product(const Instruction& sum, RowId row) const {
    const RowFacts& facts = facts_[row];
    Instruction* product = facts.writer;
    if (facts.writes != 1 || facts.reads != facts.reads_by_sums || product->role != Role::product ||
        product->other != sum.other || product->rows.back() != sum.rows.back() ||
        product->rows[0] != row || facts.stretch != stretch_ || facts.position >= position_) {
      return nullptr;
    }
    // Only a copy can have changed a factor since.
    const auto first = copied_at_.begin() + facts.position;
    const auto last = copied_at_.begin() + position_ - 1;
    for (const RowId factor : inputs_of(*product)) {
      if (facts_[factor].position > facts.position && std::find(first, last, factor) != last) {
        return nullptr;
      }
    }
    return product;
  }

  Kernel& kernel_;
  std::vector<RowFacts> facts_;
  std::vector<RowId> copied_at_;  // This has the row that a copy writes at each position, less one.
  u32 stretch_ = 0;
  u32 position_ = 0;
  bool in_loop_ = false;
};

}  // namespace

void simplify(Kernel& kernel) {
  Simplifier simplifier(kernel);
  simplifier.propagate_copies();
  simplifier.remove_dead_code();
  simplifier.fuse_products();
  simplifier.remove_dead_code();
}

}  // namespace numoracle::device::emulator
