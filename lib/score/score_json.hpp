// Writes a score as report.json, and reads it back. docs/reports.md describes the fields.
#pragma once

#include <string>

#include "score/score.hpp"
#include "support/json.hpp"

namespace numoracle::score {

inline constexpr int report_format = 1;

// Each build and each tally takes one line, so that two reports can be compared with diff.
std::string report_json(const Score& score);

// Wherever a report is named, its output folder may stand for it. This returns the file.
std::string report_path(const std::string& path);

// These throw InputError, with the place, on anything but a report of a format that they know.
Score score_from_json(const json::Value& report);
Score read_report(const std::string& path);

}  // namespace numoracle::score
