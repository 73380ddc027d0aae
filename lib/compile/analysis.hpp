// What a campaign asks about a kernel's source, and the answer. `mutators` does the work.
#pragma once

#include <string>
#include <vector>

#include "compile/signature.hpp"
#include "compile/unit.hpp"
#include "ir/plan_facts.hpp"

namespace numoracle::compile {

struct LineRange {
  std::string file;  // A key of Unit::sources, or its last components; empty for the main file.
  int first = 0;     // Inclusive.
  int last = 0;
};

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

  bool mutants = true;
  bool variants = true;
  // Each of these limits the mutants unless it is empty.
  std::vector<std::string> operators;  // Operators or families.
  std::vector<std::string> functions;
  std::vector<LineRange> lines;
};

struct Analysis {
  Unit unit;
  std::vector<Signature> signatures;  // One for each kernel.
  std::vector<edit::Edit> edits;      // Variants and mutants, in source order.
  // Each function that lost sites to a parse error or a macro body, with the place and the cause,
  // and each header that was not found.
  std::vector<std::string> warnings;
};

}  // namespace numoracle::compile
