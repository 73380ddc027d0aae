// What a campaign asks about a kernel's source, and the answer. `mutators` does the work.
#pragma once

#include <string>
#include <vector>

#include "compile/signature.hpp"
#include "compile/unit.hpp"
#include "edit/raw_edits.hpp"
#include "ir/plan_facts.hpp"

namespace numoracle::compile {

struct AnalysisRequest {
  std::string subject;  // Such as "rms_norm.bf16". Every id starts with it.
  std::string source;   // The path of the main file.
  std::string root;     // The folder to which the keys of Unit::sources are relative.
  std::vector<std::string> include_folders;
  std::vector<std::string> pre_included;  // Paths, or names to look up in the include folders.
  std::vector<std::string> defines;
  std::vector<std::string> flags;
  int architecture = 80;
  std::vector<std::string> kernels;
  ir::PlanFacts plan;
};

struct Analysis {
  Unit unit;
  std::vector<Signature> signatures;  // One for each kernel.
  edit::RawEdits raw;
  std::vector<std::string> warnings;  // There is one for each header that was not found.
};

}  // namespace numoracle::compile
