// Each view of a score is a function of the score alone, and gives the same bytes each time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "score/score.hpp"

namespace numoracle::report {

std::string terminal(const score::Score& score);
std::string csv(const score::Score& score);

// Both are Markdown. The first is short enough for a pull request, and the second has every figure.
std::string markdown(const score::Score& score);
std::string tables(const score::Score& score);

std::string junit(const score::Score& score);
std::string stryker(const score::Score& score);
std::string html(const score::Score& score);

// Says in Markdown how far two runs of one campaign agree on statuses and numoracle's verdicts.
std::string agreement(const score::Score& first, const score::Score& second);

// render() takes one of these names.
std::vector<std::string> format_names();
std::string render(const score::Score& score, std::string_view name);

// write_all() writes report.json and the other views that have a file, under these names.
std::vector<std::string> file_names();
void write_all(const score::Score& score, const std::string& folder);

}  // namespace numoracle::report
