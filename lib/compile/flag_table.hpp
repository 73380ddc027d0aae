// Says what each of nvcc's flags is for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace numoracle::compile {

// The value of each role up to assembler_flags is free text.
enum class FlagRole {
  define,
  undefine,
  include_folder,
  system_folder,
  pre_include,
  options_file,
  host_flags,
  assembler_flags,
  architecture,
  code,
  gencode,
  device_switch,
  device_boolean,
  standard,
  device_debug,
  unrelated_with_value,
  unrelated,
};

// `name` has neither dashes nor a value. Nothing is returned if nvcc has no such flag.
std::optional<FlagRole> role_of(std::string_view name);

bool takes_value(FlagRole role);

// Whether the word has the form of a flag that nvcc hands to the host's compiler or linker.
bool has_host_form(std::string_view word);

// Whether it is a common one of those, and known to leave the device's code alone.
bool is_harmless_host_flag(std::string_view word);

// Whether a flag of the host compiler changes the sign, the size or the layout of a type.
bool changes_types(std::string_view word);

// Whether an unknown word is so like a flag for the device's code that it must be meant as one.
bool resembles_device_flag(std::string_view word);

// The end of a message about an unknown flag.
std::string suggest_flag(std::string_view name);

}  // namespace numoracle::compile
