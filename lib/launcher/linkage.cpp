#include "launcher/linkage.hpp"

#include "compile/symbol_names.hpp"
#include "ptx/outline.hpp"

namespace numoracle::launcher {

Linkage link_build(const std::string& ptx, const std::vector<std::string>& kernels,
                   const std::vector<std::string>& entries) {
  const ptx::Outline module(ptx);
  Linkage linkage;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    linkage.kernels[kernels[i]] = {entries.at(i), module.parameter_sizes(entries[i])};
  }
  for (const std::string& variable : module.variables()) {
    linkage.variables[compile::cpp_name(variable)] = variable;
  }
  return linkage;
}

}  // namespace numoracle::launcher
