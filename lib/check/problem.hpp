// Settles everything that a request leaves open: formats, shapes, scalars and the program.
#pragma once

#include <string>
#include <vector>

#include "check/request.hpp"

namespace numoracle::check {

struct Problem {
  reference::Bindings bindings;
  ir::Program program;
  Tensors inputs;
  Tensors outputs;
  oracle::Options options;
  bool regions_only = false;       // If true, the noise test is left out.
  std::vector<std::string> notes;  // These say what was assumed about the tensors.
};

enum class Outputs { required, optional };

Problem resolve(const Request& request, Outputs outputs);

// Gives the types, dimensions and scalars that the request's settings fix.
reference::Bindings read_settings(const Request& request);

}  // namespace numoracle::check
