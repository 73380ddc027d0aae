#include "output_folder.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "report/report.hpp"
#include "score/score_json.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"

namespace numoracle::app {
namespace {

namespace fs = std::filesystem;

// When a run begins, the report.json before it is kept under this name if it was a pass.
constexpr const char* last_pass_name = "last-passed-report.json";

std::vector<std::string> files_of_a_result(const std::string& folder) {
  std::vector<std::string> paths = {folder + "/timings.json"};
  for (const std::string& name : report::file_names()) {
    paths.push_back(fs::path(folder) / name);
  }
  return paths;
}

Exit exit_code_of(const score::Score& score, bool is_whole) {
  if (score.false_alarms() > 0 || !score.gates_pass() ||
      !score.correct_builds_with(score::Status::crashed).empty()) {
    return Exit::rejected;
  }
  const bool lacks_runs =
      is_whole && std::ranges::count(score.subjects, 0, &score::SubjectScore::correct_runs) > 0;
  return score.uncertified_subjects().empty() && !lacks_runs ? Exit::success : Exit::inconclusive;
}

// Returns nothing if the folder has no report.json, or one that another program wrote.
std::optional<score::Score> earlier_report(const std::string& folder) {
  try {
    return score::read_report(folder + "/report.json");
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// A run that is held against its own report would meet the gate the second time, by making the
// failure its baseline. It is held against the folder's last pass instead.
void apply_gates(score::Gates gates, const std::string& folder, score::Score& score) {
  const fs::path earlier = real_path(score::report_path(gates.compare_with.value_or(".")));
  if (gates.compare_with && earlier.filename() == "report.json" &&
      same_file(earlier.parent_path(), folder)) {
    gates.compare_with = fs::path(folder) / last_pass_name;
    score.warnings.push_back(fmt::format(
        "compare_with names this run's own report, so the run is held against the last one that "
        "passed in its folder, which is kept as {}. To accept a change, copy report.json over that",
        last_pass_name));
  }
  score.may_be_empty = gates.may_be_empty;
  score.gates = score::check_gates(gates, score);
}

score::Score score_of(const store::Manifest& manifest, const std::string& folder) {
  score::Score score = score::score(manifest.facts);
  if (manifest.shard.count == 1) {
    apply_gates(manifest.gates, folder, score);
  }
  return score;
}

bool store_is_ahead_of_report(const std::string& folder) {
  std::error_code no_store;
  std::error_code no_report;
  const auto stored = fs::last_write_time(store::store_path(folder), no_store);
  const auto reported = fs::last_write_time(folder + "/report.json", no_report);
  return !no_store && (no_report || stored > reported);
}

}  // namespace

OutputFolder::OutputFolder(std::string path) : path_(std::move(path)) {
  if (file_exists(store::store_path(path_)) || earlier_report(path_)) {
    take();
  }
}

void OutputFolder::take() {
  lock_ = store::lock_folder(path_);
  const std::optional<score::Score> earlier = earlier_report(path_);
  if (!earlier && !file_exists(store::store_path(path_))) {
    return;  // A junit.xml or a report.md here is some other program's.
  }
  store::set_superseded(path_, true);
  if (earlier && earlier->pending() == 0 && exit_code_of(*earlier, true) == Exit::success) {
    fs::rename(path_ + "/report.json", fs::path(path_) / last_pass_name);
  }
  for (const std::string& file : files_of_a_result(path_)) {
    fs::remove(file);
    remove_drafts(file);
  }
  remove_drafts(store::kept_bundle_path(path_));
}

store::Store& OutputFolder::store() {
  if (!lock_) {
    take();
  }
  return store_ ? *store_ : store_.emplace(path_, store::Store::Access::write);
}

Exit OutputFolder::conclude() {
  const store::Manifest manifest = store().load();
  const score::Score score = score_of(manifest, path_);
  report::write_all(score, path_);
  std::fputs(report::terminal(score).c_str(), stdout);
  log::info(fmt::format("wrote {0}/report.json and {0}/report.html", path_));
  return exit_code_of(score, manifest.shard.count == 1);
}

void refuse_to_overwrite_input(const std::string& input, const std::string& folder) {
  for (const std::string& file : files_of_a_result(folder)) {
    if (file_exists(input) && same_file(input, file)) {
      throw InputError("{}: the run would write its {} over this file; choose another --out", input,
                       fs::path(file).filename().string());
    }
  }
}

score::Score read_result(const std::string& path) {
  if (store::is_superseded(path)) {
    throw InputError(
        "{}: the latest run into this folder has no results; it failed, or has yet to start", path);
  }
  if (store_is_ahead_of_report(path)) {
    return score_of(store::Store(path, store::Store::Access::read).load(), path);
  }
  return score::read_report(path);
}

}  // namespace numoracle::app
