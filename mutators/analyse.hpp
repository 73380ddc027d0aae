// Reads a kernel with libclang: what it needs to compile, its parameters, and its edits.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/analysis.hpp"

namespace numoracle::mutators {

// Throws InputError if the source or a kernel is missing or does not parse, and EnvironmentError
// if libclang or the toolkit is missing. Safe to call from several threads at once.
compile::Analysis analyse(const compile::AnalysisRequest& request);

edit::OperatorNames known_operators();

struct TemplateParameter {
  std::string name;
  std::string type;  // It is empty for a type parameter.
  bool has_default = false;
};

struct KernelDeclaration {
  std::string name;  // It includes the namespaces.
  std::string text;  // This is the kernel's definition, on one line.
  std::vector<TemplateParameter> template_parameters;
};

// The kernels that the request's source and its project headers define, the source's own first.
std::vector<KernelDeclaration> list_kernels(const compile::AnalysisRequest& request);

struct Libclang {
  std::string path;
  int version = 0;  // The major version.
};

// The libclang that analyse() uses: $NUMORACLE_LIBCLANG, or else the newest from 19 on. Throws
// EnvironmentError, saying how to get one, if there is none or this build cannot use one.
const Libclang& libclang();
std::optional<Libclang> find_libclang();

}  // namespace numoracle::mutators
