// References that are PyTorch functions. A tracer turns one into text for each shape and type.
#pragma once

#include "config/config.hpp"

namespace numoracle::config {

// True for "FILE.py:FUNCTION", and for a definition.json.
bool is_traced(const json::Value& reference_name);

class TracedReference {
 public:
  // A definition adds its axes to the kernel's "values", and may give it its "shapes".
  TracedReference(json::Value& kernel, ConfigFiles& files, const std::string& root);

  // This declares the function's arguments and computes nothing. It stands for the reference until
  // the shapes have been read.
  const reference::Reference& signature() const { return signature_; }

  // Replaces the signature in each of the subject's shapes with the function's trace.
  void trace(SubjectConfig& subject, ConfigFiles& files, const Tracer& tracer) const;

 private:
  json::Value call_for(const SubjectConfig& subject, const ShapeConfig& shape) const;

  json::Value name_;
  json::Value request_;  // It has the keys of the protocol's `trace` that all subjects share.
  json::Value results_;
  std::set<std::string> without_axes_;  // The language has no such tensor, so it declares [1].
  std::set<std::string> axes_;
  reference::Reference signature_;
};

}  // namespace numoracle::config
