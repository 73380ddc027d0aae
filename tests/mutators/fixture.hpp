// What the tests of the mutators share.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "compile/toolkit.hpp"
#include "compile/unit_builder.hpp"
#include "edit/selection.hpp"
#include "mutators/analyse.hpp"
#include "testing.hpp"

namespace numoracle::mutators {

// Counts the test as skipped if not.
inline bool can_read_cuda() {
  const bool can = find_libclang() && compile::find_toolkit();
  if (!can) {
    testing::skip("needs libclang and the CUDA Toolkit");
  }
  return can;
}

// `file` is under tests/mutators.
inline compile::AnalysisRequest request_for(const std::string& file,
                                            const std::string& kernel = "kernel") {
  return {.subject = "k",
          .source = testing::source_path("tests/mutators/" + file),
          .kernels = {kernel}};
}

// An analysis with the edits that a campaign would choose, and all the warnings that it would give.
struct Chosen : compile::Analysis {
  std::vector<edit::Edit> edits;
  std::vector<edit::Edit> permitted;
};

inline Chosen analysed(const compile::AnalysisRequest& request,
                       const edit::EditLimits& limits = {}) {
  Chosen chosen{analyse(request)};
  edit::Selection selection = edit::select(chosen.raw, chosen.unit.sources, limits, request.plan);
  chosen.edits = std::move(selection.edits);
  chosen.permitted = std::move(selection.permitted);
  chosen.warnings.insert(chosen.warnings.begin(), selection.warnings.begin(),
                         selection.warnings.end());
  return chosen;
}

inline void check_all_compile(const Chosen& analysis) {
  static compile::UnitBuilder builder;
  std::vector<edit::Edit> edits = analysis.edits;
  edits.emplace_back();
  const std::vector<compile::Build> builds = builder.build(analysis.unit, edits);
  for (std::size_t i = 0; i < edits.size(); ++i) {
    INFO(edit::diff(analysis.unit.sources, edits[i]) + builds[i].log);
    CHECK(builds[i].compiled);
  }
}

inline bool has_edit(const Chosen& analysis, const std::string& function,
                     const std::string& operator_name) {
  return std::ranges::any_of(analysis.edits, [&](const edit::Edit& edit) {
    return edit.function == function && edit.operator_name == operator_name;
  });
}

}  // namespace numoracle::mutators
