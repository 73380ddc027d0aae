// Assembles a kernel's basic blocks. Every instruction writes new rows; only copies reuse one.
#pragma once

#include <initializer_list>
#include <map>
#include <span>
#include <vector>

#include "device/emulator/lanes.hpp"

namespace numoracle::device::emulator {

// A slot is the rows that hold an operand.
struct Slot {
  RowId low = no_row;
  RowId high = no_row;  // Only a value of 64 bits has this row.

  bool is_wide() const { return high != no_row; }
  Slot low_half() const { return {low}; }
  Slot high_half() const { return {high}; }
};

using Slots = std::vector<Slot>;

// This is a handler that computes each lane from that lane's inputs; see instructions/lanewise.hpp.
struct Operation {
  Handler run = nullptr;
  int result_rows = 1;
  std::size_t input_rows = 0;
};

class Builder {
 public:
  Builder();

  Kernel& kernel() { return kernel_; }

  RowId new_rows(u32 count);
  Slot preset(Preset::Kind kind, u32 value = 0);
  Slot constant(u32 bits) { return preset(Preset::Kind::constant, bits); }
  Slot wide_constant(u64 bits) { return {constant(bits).low, constant(bits >> 32).low}; }
  Slot carry_flag() const { return {carry_flag_}; }

  Slot apply(Operation operation, std::initializer_list<Slot> inputs);
  void copy(RowId to, RowId from);

  // Appends the instruction with `outputs` new rows, and returns those.
  Slots emit(Instruction instruction, int outputs, const Slots& inputs);
  // Emits a collective or a barrier, which ends the basic block.
  Slots synchronise(BasicBlock::Exit exit, Instruction instruction, int outputs,
                    const Slots& inputs);
  Instruction& last_instruction() { return current().body.back(); }

  // Counts a PTX instruction, to which what follows belongs.
  void start_statement(LocationId location);

  u32 new_block();
  void resume_at(u32 block) { current_ = block; }
  // Each of these ends the current basic block, and goes on in a new one.
  void jump(u32 target);
  void branch(Slot predicate, u32 if_true);
  void branch_unless(Slot predicate, u32 if_false);
  void finish();
  void refuse(std::string message);
  // Ends the current basic block by running into another, and goes on there.
  void fall_into(u32 block);

 private:
  BasicBlock& current() { return kernel_.blocks[current_]; }
  Slots complete(Instruction& instruction, int outputs, const Slots& inputs);
  BasicBlock& end_block(BasicBlock::Exit exit);

  Kernel kernel_;
  std::map<std::pair<Preset::Kind, u32>, RowId> presets_;
  RowId carry_flag_;
  u32 current_;
  LocationId location_ = 0;
};

}  // namespace numoracle::device::emulator
