// Looks after the output folder of `run`, `merge` and `submit`, from the start of the command to
// its reports.
#pragma once

#include <optional>
#include <string>

#include "command.hpp"
#include "score/score.hpp"
#include "store/store.hpp"

namespace numoracle::app {

class OutputFolder {
 public:
  // If the folder holds an earlier result, this locks it, removes the reports and marks the store
  // as superseded, so that a command that fails from here on leaves no old pass behind. The stored
  // results stay, for the run to resume from. A folder that does not exist is not made yet.
  explicit OutputFolder(std::string path);

  // The first call makes the folder, locks it and opens its store.
  store::Store& store();

  // Scores the store, writes the reports, prints the summary and returns the exit code.
  Exit conclude();

 private:
  void take();

  std::string path_;
  Descriptor lock_;
  std::optional<store::Store> store_;
};

// Throws InputError if `input` is one of the files that a run writes into `folder`.
void refuse_to_overwrite_input(const std::string& input, const std::string& folder);

// Reads a result, given its output folder or its report.json. A run that is going on, or was
// stopped, is scored as far as it came.
score::Score read_result(const std::string& path);

}  // namespace numoracle::app
