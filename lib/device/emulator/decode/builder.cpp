#include "device/emulator/decode/builder.hpp"

#include "device/emulator/machine/context.hpp"

namespace numoracle::device::emulator {
namespace {

using Exit = BasicBlock::Exit;

constexpr u32 max_rows = 1 << 23;

NUMORACLE_LANE_LOOPS void copy_row(const Instruction& instruction, Context& context) {
  const Row& from = context.rows[instruction.rows[1]];
  Row& to = context.output(instruction);
  std::memcpy(&to, &from, sizeof to);
}

void append(std::vector<RowId>& rows, Slot value) {
  if (value.low == no_row) {
    throw Unsupported("an operand is too narrow");
  }
  rows.push_back(value.low);
  if (value.is_wide()) {
    rows.push_back(value.high);
  }
}

}  // namespace

Builder::Builder() : carry_flag_(new_rows(1)), current_(new_block()) {}

RowId Builder::new_rows(u32 count) {
  if (count > max_rows - kernel_.rows) {
    throw Unsupported("the kernel has too many registers for the emulator");
  }
  kernel_.rows += count;
  return kernel_.rows - count;
}

Slot Builder::preset(Preset::Kind kind, u32 value) {
  if (const auto known = presets_.find({kind, value}); known != presets_.end()) {
    return {known->second};
  }
  const RowId row = new_rows(1);
  presets_[{kind, value}] = row;
  kernel_.presets.push_back({kind, value, row});
  return {row};
}

Slot Builder::apply(Operation operation, std::initializer_list<Slot> inputs) {
  Instruction instruction{.run = operation.run,
                          .outputs = static_cast<std::uint8_t>(operation.result_rows),
                          .role = Instruction::Role::pure};
  const RowId first = new_rows(operation.result_rows);
  const Slot result{first, operation.result_rows == 2 ? first + 1 : no_row};
  instruction.rows.reserve(operation.result_rows + operation.input_rows);
  append(instruction.rows, result);
  for (const Slot input : inputs) {
    append(instruction.rows, input);
  }
  if (instruction.rows.size() != operation.result_rows + operation.input_rows) {
    throw Unsupported("its operands have the wrong widths");
  }
  current().body.push_back(std::move(instruction));
  return result;
}

void Builder::copy(RowId to, RowId from) {
  if (from == no_row) {
    throw Unsupported("an operand is too narrow");
  }
  if (to != from) {
    current().body.push_back(
        {.run = copy_row, .rows = {to, from}, .outputs = 1, .role = Instruction::Role::copy});
  }
}

Slots Builder::complete(Instruction& instruction, int outputs, const Slots& inputs) {
  Slots results;
  for (int index = 0; index < outputs; ++index) {
    results.push_back({new_rows(1)});
    append(instruction.rows, results.back());
  }
  for (const Slot input : inputs) {
    append(instruction.rows, input);
  }
  instruction.outputs = outputs;
  instruction.location = location_;
  return results;
}

Slots Builder::emit(Instruction instruction, int outputs, const Slots& inputs) {
  Slots results = complete(instruction, outputs, inputs);
  current().body.push_back(std::move(instruction));
  return results;
}

Slots Builder::synchronise(Exit exit, Instruction instruction, int outputs, const Slots& inputs) {
  Slots results = complete(instruction, outputs, inputs);
  end_block(exit).last = std::move(instruction);
  current().continues = true;
  return results;
}

void Builder::start_statement(LocationId location) {
  location_ = location;
  BasicBlock& block = current();
  ++block.statements;
  if (location != 0 && (block.locations.empty() || block.locations.back() != location)) {
    block.locations.push_back(location);
  }
}

u32 Builder::new_block() {
  kernel_.blocks.emplace_back();
  return kernel_.blocks.size() - 1;
}

BasicBlock& Builder::end_block(Exit exit) {
  const u32 next = new_block();
  BasicBlock& block = current();
  block.exit = exit;
  block.next = next;
  block.last.location = location_;
  current_ = next;
  return block;
}

void Builder::jump(u32 target) {
  end_block(Exit::jump).next = target;
}

void Builder::branch(Slot predicate, u32 if_true) {
  BasicBlock& block = end_block(Exit::branch);
  block.last.rows = {predicate.low};
  block.taken = if_true;
}

void Builder::branch_unless(Slot predicate, u32 if_false) {
  BasicBlock& block = end_block(Exit::branch);
  block.last.rows = {predicate.low};
  block.taken = block.next;
  block.next = if_false;
}

void Builder::finish() {
  end_block(Exit::finish);
}

void Builder::refuse(std::string message) {
  end_block(Exit::unsupported).message = std::move(message);
}

void Builder::fall_into(u32 block) {
  jump(block);
  resume_at(block);
}

}  // namespace numoracle::device::emulator
