#include "compile/flags.hpp"

#include <algorithm>
#include <map>

#include "compile/nvcc_flags.hpp"

namespace numoracle::compile {
namespace {

// A bundle of an earlier release holds flags much as the user wrote them.
NvccFlags flags_of(const Unit& unit, const std::vector<std::string>& edit_flags) {
  NvccFlags flags;
  flags.defines = unit.defines;
  flags.read(split_flags(unit.flags), "/", NvccFlags::Author::build_system);
  flags.read(edit_flags, "/", NvccFlags::Author::person);
  return flags;
}

}  // namespace

std::vector<std::string> device_options(const Unit& unit,
                                        const std::vector<std::string>& edit_flags) {
  const NvccFlags flags = flags_of(unit, edit_flags);
  const std::string target = name_of(unit.target);
  std::vector<std::string> options = {"-arch=compute" + target.substr(target.find('_'))};
  for (const std::string& define : flags.defines) {
    options.push_back("-D" + define);
  }
  // The switches come first, so that --fmad=false overrides what --use_fast_math implies.
  std::map<std::pair<bool, std::string>, std::string> settings = {{{true, "--std"}, "--std=c++17"}};
  for (const std::string& flag : flags.device_flags) {
    if (flag.starts_with("-U")) {
      options.push_back(flag);
    } else if (flag != assembler_keeps_roundings) {
      const std::size_t equals = flag.find('=');
      settings[{equals != std::string::npos, flag.substr(0, equals)}] = flag;
    }
  }
  for (const auto& [name, flag] : settings) {
    options.push_back(flag);
  }
  return options;
}

bool assembler_may_contract(const Unit& unit, const std::vector<std::string>& edit_flags) {
  return std::ranges::count(device_options(unit, edit_flags), "--fmad=false") == 0 &&
         std::ranges::count(flags_of(unit, edit_flags).device_flags, assembler_keeps_roundings) ==
             0;
}

}  // namespace numoracle::compile
