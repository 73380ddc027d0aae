// An implementation's "launch": the kernels that it instantiates, and how it runs on each shape.
#pragma once

#include "campaign/config/config.hpp"
#include "campaign/cuda/invocation.hpp"

namespace numoracle::campaign {

// The C++ spelling of each of the subject's types.
std::map<std::string, std::string> type_spellings(const SubjectConfig& subject,
                                                  const json::Value& settings);

// The C++ names of the kernels that any shape launches, each once.
std::vector<std::string> launched_kernels(const SubjectConfig& subject,
                                          const json::Value& settings);

// `signatures` are those of launched_kernels(), in order.
Invocation make_invocation(const SubjectConfig& subject, const json::Value& settings,
                           const ShapeConfig& shape,
                           const std::vector<compile::Signature>& signatures, int multiprocessors);

}  // namespace numoracle::campaign
