// Answers the Python package's questions about PTX, so that it needs no reader of its own.
#include "operations.hpp"
#include "ptx/syntax.hpp"

namespace numoracle::python {

Reply ptx_without_comments(const json::Value& request, Buffers /*buffers*/) {
  return {ptx::without_comments(request.at("ptx").string())};
}

Reply ptx_parameters(const json::Value& request, Buffers /*buffers*/) {
  ptx::Module module;
  try {
    module = ptx::parse(request.at("ptx").string());
  } catch (const ptx::SyntaxError& error) {
    return {json::Object{{"unsupported", std::string("the emulator ") + error.what()}}};
  }
  const ptx::Routine* entry = module.find_routine(request.at("entry").string());
  if (entry == nullptr) {
    request.at("entry").fail("the PTX has no such kernel");
  }
  json::Array sizes;
  for (std::size_t index = 0; index < entry->parameters; ++index) {
    sizes.emplace_back(entry->variables[entry->results + index].bytes);
  }
  return {json::Object{{"bytes", std::move(sizes)}}};
}

}  // namespace numoracle::python
