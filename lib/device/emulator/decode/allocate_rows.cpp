#include "device/emulator/decode/passes.hpp"
#include "device/emulator/lanes.hpp"

namespace numoracle::device::emulator {
namespace {

struct Use {
  // A passing row is written and then read within one body. Lanes never wait there, so no other
  // path has a value in it, and a write need not spare the inactive lanes.
  enum class Kind : std::uint8_t { unused, passing, lasting, preset };

  Kind kind = Kind::unused;
  u32 block = 0;
  const Instruction* last_seen = nullptr;
  RowId number = no_row;
};

void note(std::vector<Use>& uses, const Instruction& instruction, u32 block, bool is_exit) {
  for (std::size_t index = instruction.rows.size(); index-- > 0;) {
    Use& use = uses[instruction.rows[index]];
    if (use.kind == Use::Kind::unused) {
      use.kind = index < instruction.outputs ? Use::Kind::passing : Use::Kind::lasting;
      use.block = block;
    }
    if (use.kind == Use::Kind::passing && (use.block != block || is_exit)) {
      use.kind = Use::Kind::lasting;
    }
    use.last_seen = &instruction;
  }
}

std::vector<Use> classify(const Kernel& kernel) {
  std::vector<Use> uses(kernel.rows);
  for (const Preset& preset : kernel.presets) {
    uses[preset.row].kind = Use::Kind::preset;
  }
  for (u32 index = 0; index < kernel.blocks.size(); ++index) {
    const BasicBlock& block = kernel.blocks[index];
    for (const Instruction& instruction : block.body) {
      note(uses, instruction, index, false);
    }
    // A branch reads its predicate at once; other exits may wait.
    note(uses, block.last, index, block.exit != BasicBlock::Exit::branch);
  }
  return uses;
}

class Renumberer {
 public:
  Renumberer(std::vector<Use>& uses, u32& rows) : uses_(uses), rows_(rows) {}

  // Rows are freed only after the outputs have theirs, so that none is also an input.
  void renumber(Instruction& instruction) {
    ended_.clear();
    for (std::size_t index = 0; index < instruction.rows.size(); ++index) {
      Use& use = uses_[instruction.rows[index]];
      if (use.number == no_row) {
        use.number = take_row();
      }
      instruction.rows[index] = use.number;
      if (use.kind != Use::Kind::passing) {
        instruction.merges |= index < instruction.outputs;
      } else if (use.last_seen == &instruction) {
        use.last_seen = nullptr;
        ended_.push_back(use.number);
      }
    }
    free_.insert(free_.end(), ended_.begin(), ended_.end());
  }

 private:
  RowId take_row() {
    if (free_.empty()) {
      return rows_++;
    }
    const RowId row = free_.back();
    free_.pop_back();
    return row;
  }

  std::vector<Use>& uses_;
  u32& rows_;
  std::vector<RowId> free_;
  std::vector<RowId> ended_;
};

}  // namespace

void allocate_rows(Kernel& kernel) {
  std::vector<Use> uses = classify(kernel);
  kernel.rows = 0;
  for (Use& use : uses) {
    if (use.kind == Use::Kind::lasting) {
      use.number = kernel.rows++;
    }
  }
  kernel.lasting_rows = kernel.rows;
  std::erase_if(kernel.presets,
                [&](const Preset& preset) { return uses[preset.row].last_seen == nullptr; });
  for (Preset& preset : kernel.presets) {
    uses[preset.row].number = kernel.rows;
    preset.row = kernel.rows++;
  }
  Renumberer renumberer(uses, kernel.rows);
  for (BasicBlock& block : kernel.blocks) {
    for (Instruction& instruction : block.body) {
      renumberer.renumber(instruction);
    }
    renumberer.renumber(block.last);
  }
}

}  // namespace numoracle::device::emulator
