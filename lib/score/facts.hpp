// What a campaign observed, before any judgement that crosses mutants or shards.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "baseline/baseline.hpp"
#include "edit/edit.hpp"
#include "oracle/oracle.hpp"

namespace numoracle::score {

// One input of a subject.
struct CaseFacts {
  std::string group;
  std::string shape;  // "M=4 N=1000"
  int repeat = 0;
  oracle::Power power;  // Of the fixed-input oracle.
};

// One build on one input.
struct RunFacts {
  // Whether its outputs differ from the original's; for a kernel that does not repeat itself, by
  // more than the original differs from itself.
  bool differs = false;
  std::vector<Verdict> verdicts;  // In the order of Facts::oracles.
  baseline::Distance distance;
};

// Why the oracle rejected a run.
struct Rejection {
  std::size_t case_index = 0;
  std::string text;
  std::vector<oracle::Sample> samples;
};

// All the runs of one compiled program. Builds with one fingerprint share them.
struct Execution {
  std::optional<std::string> crash;
  bool screened = false;       // It crashed in the emulator, and so never reached the GPU.
  std::vector<RunFacts> runs;  // One for each case, unless it crashed.
  // The first rejection by `numoracle`, for a correct build or a mutant that `torch` misses.
  std::optional<Rejection> rejection;
  // Of a change's earlier side only: numoracle's verdict on each case with every `cast` optional.
  std::vector<Verdict> accuracy_verdicts;
};

struct BuildFacts {
  enum class State { pending, suppressed, not_compiled, compiled };

  edit::Edit edit;
  std::string diff;
  State state = State::pending;
  std::string log;              // Why it did not compile.
  std::string fingerprint;      // A key of SubjectFacts::executions, once compiled.
  std::optional<bool> reached;  // Whether the original ran the edit's line; absent if unknown.
};

enum class ChangeResult { fault_exposed, parity_only, no_difference, fix_rejected };

// As configs and reports spell them, in the order of the enum.
inline const std::vector<std::string> change_result_names{"fault_exposed", "parity_only",
                                                          "no_difference", "fix_rejected"};

// A kernel before a change. The subject's original is the kernel after it.
struct ChangeFacts {
  std::string label;  // What the change is, in the user's words.
  std::optional<ChangeResult> expected;
  std::optional<Execution> before;  // Absent while pending.
};

// One instantiation of one kernel.
struct SubjectFacts {
  std::string name;    // "rms_norm.bf16"
  std::string kernel;  // "rms_norm"
  edit::Sources sources;
  bool liger_stands_in = false;
  std::vector<std::string> warnings;
  std::vector<CaseFacts> cases;
  std::vector<BuildFacts> builds;  // The original first.
  std::map<std::string, Execution> executions;
  std::optional<ChangeFacts> change;
};

struct Facts {
  std::string campaign;
  std::string backend;  // "cpu" or "gpu".
  std::string device;
  std::string compiler;
  std::uint64_t seed = 0;
  // numoracle, numoracle-statistical, numoracle-symmetric, numoracle-unshared, then the baselines.
  std::vector<std::string> oracles;
  std::vector<SubjectFacts> subjects;
};

}  // namespace numoracle::score
