// Seeds common faults of kernels into a program, where mutants seed them into source text.
#pragma once

#include <string>
#include <vector>

#include "ir/program.hpp"

namespace numoracle::check {

struct Fault {
  std::string kind;  // It is zeros, truncating_store, lost_tail or narrow_intermediate.
  std::string description;
  ir::Program program;  // Its plain value is what the faulty kernel stores.
};

std::vector<Fault> seed_faults(const ir::Program& program);

}  // namespace numoracle::check
