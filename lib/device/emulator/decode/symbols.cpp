#include "device/emulator/decode/symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "device/emulator/decode/translate.hpp"
#include "device/emulator/machine/memory.hpp"

namespace numoracle::device::emulator {
namespace {

u64 aligned(u64 offset, u64 alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

u32 rows_in(ptx::Type type) {
  return type.is_wide() ? 2 : 1;
}

// Finds which of the registers that `variable` declares has this name.
std::optional<u32> element_named(const ptx::Variable& variable, std::string_view name) {
  if (variable.range == 0) {
    return variable.name == name ? std::optional<u32>(0) : std::nullopt;
  }
  if (name.size() <= variable.name.size() || name[variable.name.size()] > '9' ||
      !name.starts_with(variable.name)) {
    return std::nullopt;
  }
  u32 element = 0;
  const char* end = name.data() + name.size();
  const auto parsed = std::from_chars(name.data() + variable.name.size(), end, element);
  const bool matches = parsed.ec == std::errc{} && parsed.ptr == end && element < variable.range;
  return matches ? std::optional(element) : std::nullopt;
}

}  // namespace

std::optional<u64> address_in_module(const ptx::Module& module, std::string_view name) {
  if (name.empty()) {
    return std::nullopt;
  }
  for (std::size_t index = 0; index < module.variables.size(); ++index) {
    if (module.variables[index].name == name) {
      return window_address(first_variable_window + index);
    }
  }
  if (const ptx::Routine* function = module.find_routine(name)) {
    // Each function gets an address of its own, which is in no window.
    return 16 * (1 + function - module.routines.data());
  }
  return std::nullopt;
}

Slot SharedLayout::address_of(const ptx::Variable& variable, Builder& builder) {
  if (variable.external) {
    dynamic_alignment_ = std::max({dynamic_alignment_, variable.alignment, u64{16}});
    return {builder.preset(Preset::Kind::dynamic_shared_start).low, builder.constant(0).low};
  }
  u64& end = builder.kernel().shared_end;
  const auto [entry, is_new] = offsets_.try_emplace(&variable, aligned(end, variable.alignment));
  if (is_new) {
    end = entry->second + variable.bytes;
  }
  return builder.wide_constant(entry->second);
}

void SharedLayout::finish(Kernel& kernel) const {
  kernel.shared_end = aligned(kernel.shared_end, dynamic_alignment_);
}

Frame::Frame(const ptx::Module& module, const ptx::Routine& function, Builder& builder,
             SharedLayout& shared, u64 local_start, const std::vector<Symbol>& arguments)
    : module_(module),
      function_(function),
      builder_(builder),
      shared_(shared),
      local_end_(local_start) {
  for (const Symbol& argument : arguments) {
    places_.push_back(argument.offset);
  }
  for (std::size_t index = places_.size(); index < function.variables.size(); ++index) {
    places_.push_back(place(function.variables[index], index < function.parameters));
  }
  u64& local_bytes = builder.kernel().local_bytes;
  local_bytes = std::max(local_bytes, local_end_);
  for (const ptx::BodyStatement& statement : function.statements) {
    if (statement.is_label) {
      labels_[{statement.opcode, statement.scope}] = builder.new_block();
    }
  }
}

u64 Frame::place(const ptx::Variable& variable, bool is_entry_parameter) {
  Kernel& kernel = builder_.kernel();
  if (variable.space == Space::reg) {
    return builder_.new_rows(std::max(variable.range, 1U) * rows_in(variable.type));
  }
  if (variable.space == Space::shared) {
    return 0;
  }
  u64& end = is_entry_parameter ? kernel.parameter_bytes : local_end_;
  const u64 offset = aligned(end, variable.alignment);
  end = offset + variable.bytes;
  if (is_entry_parameter) {
    kernel.parameters.push_back({offset, variable.bytes});
  }
  return offset;
}

Symbol Frame::symbol(std::size_t index, u32 element) {
  const ptx::Variable& variable = function_.variables[index];
  Symbol symbol{variable.space, variable.type, {}, places_[index], variable.bytes};
  if (variable.space == Space::reg && variable.bytes == static_cast<u64>(variable.type.bytes)) {
    const RowId row = places_[index] + element * rows_in(variable.type);
    symbol.value = {row, variable.type.is_wide() ? row + 1 : no_row};
  } else if (variable.space == Space::shared) {
    symbol.value = shared_.address_of(variable, builder_);
  } else if (variable.space == Space::local) {
    symbol.value = builder_.wide_constant(symbol.offset);
  } else if (variable.space == Space::param) {
    // Its address is generic, since `ld.param` through a register does not say which kind it is.
    const bool of_entry = function_.is_entry && index < function_.parameters;
    symbol.space = of_entry ? Space::param : Space::local;
    symbol.value = builder_.wide_constant(
        window_address(of_entry ? parameter_window : local_window) + symbol.offset);
  } else {
    throw Unsupported(fmt::format("'{}' is a kind of variable that it lacks", variable.name));
  }
  return symbol;
}

std::optional<Symbol> Frame::find(std::string_view name, u32 scope) {
  while (true) {
    for (const u32 index : std::views::reverse(function_.scopes[scope].variables)) {
      if (const std::optional<u32> element = element_named(function_.variables[index], name)) {
        return symbol(index, *element);
      }
    }
    if (scope == 0) {
      return find_in_module(name);
    }
    scope = function_.scopes[scope].parent;
  }
}

std::optional<Symbol> Frame::find_in_module(std::string_view name) {
  for (const ptx::Variable& variable : module_.variables) {
    if (variable.name == name && variable.space == Space::shared) {
      return Symbol{Space::shared, variable.type, shared_.address_of(variable, builder_)};
    }
  }
  if (const std::optional<u64> address = address_in_module(module_, name)) {
    return Symbol{Space::global, {}, builder_.wide_constant(*address)};
  }
  return std::nullopt;
}

u32 Frame::block_of(std::string_view label, u32 scope) const {
  while (true) {
    if (const auto found = labels_.find({label, scope}); found != labels_.end()) {
      return found->second;
    }
    if (scope == 0) {
      throw Unsupported(fmt::format("there is no label '{}'", label));
    }
    scope = function_.scopes[scope].parent;
  }
}

}  // namespace numoracle::device::emulator
