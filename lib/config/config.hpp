// A campaign's config, read and checked. docs/config.md describes the keys.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "baseline/baseline.hpp"
#include "compile/analysis.hpp"
#include "config/files.hpp"
#include "inputs/inputs.hpp"
#include "reference/reference.hpp"
#include "score/facts.hpp"

namespace numoracle::config {

using Numbers = std::map<std::string, double>;

// One way to compute a subject's reference: the original, a written variant, or the kernel before
// a change.
struct Implementation {
  enum class Role { original, variant, before };

  Role role = Role::original;
  std::string name;
  json::Value settings;  // The kernel's object, with this implementation's own keys in place.

  bool is_python() const { return settings.find("python") != nullptr; }
};

struct ShapeConfig {
  std::string label;  // "M=4 N=1000"
  Numbers given;      // As the config's shape has them.
  reference::Bindings bindings;
  ir::Program program;
};

// One input of a subject.
struct CaseConfig {
  std::size_t shape = 0;
  std::size_t group = 0;
  int repeat = 0;
};

struct MutantChoice {
  bool enabled = true;
  // Each of these limits the mutants unless it is empty.
  std::vector<std::string> operators;
  std::vector<std::string> functions;
  std::vector<compile::LineRange> lines;
};

// One kernel with one choice of types.
struct SubjectConfig {
  std::string name;
  std::string kernel;
  std::map<std::string, Format> types;
  std::vector<ShapeConfig> shapes;
  std::vector<inputs::Group> groups;
  std::vector<CaseConfig> cases;
  inputs::Recipes recipes;
  baseline::Settings baselines;
  std::vector<Implementation> implementations;  // The original first.
  MutantChoice mutants;
  std::optional<score::ChangeFacts> change;
  int min_architecture = 0;
  std::string digest;  // Of everything in the config, and the files it names, that shapes a run.

  const json::Value& settings() const { return implementations.front().settings; }
};

struct Config {
  std::string name;
  std::string root;  // The deepest folder that holds the campaign and every source; absolute.
  std::uint64_t seed = 1;
  bool generated_variants = true;
  std::vector<std::string> baselines;  // Built in, then the user's own.
  json::Value gates;                   // As written; null if there are none.
  std::vector<SubjectConfig> subjects;
};

// The tensors of all the cases of one subject stay in memory while it runs.
inline constexpr std::int64_t max_subject_bytes = std::int64_t{1} << 30;
inline constexpr std::size_t max_subject_cases = 10000;
inline constexpr std::size_t max_subjects = 10000;

// Everything that judges a run: numoracle, its ablations, then the baselines.
std::vector<std::string> oracle_names(const Config& config);

// `path` names a campaign, or a kernel.json as a campaign of one kernel.
Config read_config(const std::string& path, ConfigFiles& files);

}  // namespace numoracle::config
