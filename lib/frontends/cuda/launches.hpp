// An implementation's "launch": the kernels that it instantiates, and how it runs on each shape.
#pragma once

#include "config/config.hpp"
#include "frontends/cuda/invocation.hpp"

namespace numoracle::frontends {

// The C++ spelling of each of the subject's types.
std::map<std::string, std::string> type_spellings(const config::SubjectConfig& subject,
                                                  const json::Value& settings);

// The C++ names of the kernels that any shape launches, each once.
std::vector<std::string> launched_kernels(const config::SubjectConfig& subject,
                                          const json::Value& settings);

// `signatures` are those of launched_kernels(), in order.
Invocation make_invocation(const config::SubjectConfig& subject, const json::Value& settings,
                           const config::ShapeConfig& shape,
                           const std::vector<compile::Signature>& signatures, int multiprocessors);

}  // namespace numoracle::frontends
