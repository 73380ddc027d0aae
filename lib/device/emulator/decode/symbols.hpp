// Resolves what the names in a function stand for: rows, addresses and basic blocks.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "device/emulator/decode/builder.hpp"

namespace numoracle::device::emulator {

struct Symbol {
  Space space = Space::reg;  // The parameters of a call are in local memory.
  ptx::Type type;
  Slot value;      // This is a register's rows, or a variable's address in its space.
  u64 offset = 0;  // A parameter lies at this offset.
  u64 bytes = 0;
};

// Places the shared variables that a kernel names.
class SharedLayout {
 public:
  Slot address_of(const ptx::Variable& variable, Builder& builder);
  // Call this last, since dynamic shared memory follows all the rest.
  void finish(Kernel& kernel) const;

 private:
  std::map<const ptx::Variable*, u64> offsets_;
  u64 dynamic_alignment_ = 1;
};

// A frame is one copy of a function in a kernel, since calls are inlined.
class Frame {
 public:
  // Its local memory starts at `local_start`. `arguments` holds the results and the parameters of
  // a call, and is empty for an entry.
  Frame(const ptx::Module& module, const ptx::Routine& function, Builder& builder,
        SharedLayout& shared, u64 local_start, const std::vector<Symbol>& arguments);

  const ptx::Module& module() const { return module_; }
  const ptx::Routine& function() const { return function_; }
  u64 local_end() const { return local_end_; }

  // Finds a register, a variable or a function, as seen from a scope.
  std::optional<Symbol> find(std::string_view name, u32 scope);
  // Throws Unsupported if there is no such label.
  u32 block_of(std::string_view label, u32 scope) const;

 private:
  u64 place(const ptx::Variable& variable, bool is_entry_parameter);
  Symbol symbol(std::size_t index, u32 element);
  std::optional<Symbol> find_in_module(std::string_view name);

  const ptx::Module& module_;
  const ptx::Routine& function_;
  Builder& builder_;
  SharedLayout& shared_;
  u64 local_end_;
  std::vector<u64> places_;  // This has each variable's first row, or its offset.
  std::map<std::pair<std::string_view, u32>, u32> labels_;
};

}  // namespace numoracle::device::emulator
