// Implements traps, the functions that the driver supplies, and hints that change no result.
#include <fmt/core.h>

#include "device/emulator/instructions/families.hpp"
#include "device/emulator/machine/memory.hpp"

namespace numoracle::device::emulator {
namespace {

[[noreturn]] void fault(const Instruction& instruction, const Context& context, std::string what) {
  throw Stop{Crash::Kind::fault, site_of(instruction, context, first_lane(context.lanes)),
             std::move(what)};
}

void trap(const Instruction& instruction, Context& context) {
  fault(instruction, context, "reaches a trap or a failed assertion");
}

void wild_jump(const Instruction& instruction, Context& context) {
  fault(instruction, context, "jumps to an invalid address");
}

// Finds the bytes of a call's argument in one lane's local memory.
std::byte* argument_of(const Instruction& instruction, const Context& context, int lane) {
  const Allocation& local = context.memory->windows[local_window];
  return local.bytes + std::size_t{local.end} * (context.warp * warp_size + lane) +
         instruction.offset;
}

void fail_assertion(const Instruction& instruction, Context& context) {
  u64 text = 0;
  std::memcpy(&text, argument_of(instruction, context, first_lane(context.lanes)), sizeof text);
  fault(instruction, context,
        fmt::format("fails the assertion `{}`", context.memory->text_at(text).substr(0, 200)));
}

// The text is dropped: thousands of mutants would each print it.
void print(const Instruction& instruction, Context& context) {
  for (const int lane : Lanes{context.lanes}) {
    std::memset(argument_of(instruction, context, lane), 0, sizeof(u32));
  }
}

void decode_trap(Decoder& d) {
  d.builder().emit({.run = trap}, 0, {});
}

void decode_hint(Decoder& d) {
  while (d.take_starting_with("")) {
  }
}

void decode_cache_policy(Decoder& d) {
  decode_hint(d);
  d.write(d.builder().wide_constant(0), wide_type);
}

constexpr Mnemonic system_table[] = {
    {"trap", decode_trap},           {"brkpt", decode_trap},
    {"prefetch", decode_hint},       {"prefetchu", decode_hint},
    {"applypriority", decode_hint},  {"nanosleep", decode_hint},
    {"griddepcontrol", decode_hint}, {"setmaxnreg", decode_hint},
    {"pmevent", decode_hint},        {"createpolicy", decode_cache_policy},
};

}  // namespace

void emit_system_call(Builder& builder, std::string_view name,
                      const std::vector<Symbol>& arguments) {
  const u64 first_bytes = arguments.empty() ? 0 : arguments[0].bytes;
  const bool prints = name == "vprintf" && first_bytes == sizeof(u32);
  if (!prints && (name != "__assertfail" || first_bytes != sizeof(u64))) {
    throw Unsupported(fmt::format("the module does not define '{}'", name));
  }
  builder.emit(
      {.run = prints ? print : fail_assertion, .offset = static_cast<s64>(arguments[0].offset)}, 0,
      {});
}

void emit_wild_jump(Builder& builder) {
  builder.emit({.run = wild_jump}, 0, {});
  builder.finish();
}

Family system_family() {
  return system_table;
}

}  // namespace numoracle::device::emulator
