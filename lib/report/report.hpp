// The views of a score. Each is a function of the score alone, and gives the same bytes each time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "score/score.hpp"

namespace numoracle::report {

std::string terminal(const score::Score& score);
std::string csv(const score::Score& score);
std::string markdown(const score::Score& score);  // Short enough for a pull request.
std::string tables(const score::Score& score);    // Every figure, as Markdown.
std::string junit(const score::Score& score);
std::string stryker(const score::Score& score);
std::string html(const score::Score& score);

// How far two runs of one campaign agree on statuses and numoracle's verdicts, as Markdown.
std::string agreement(const score::Score& first, const score::Score& second);

// The names that render() takes.
std::vector<std::string> format_names();
std::string render(const score::Score& score, std::string_view name);

// write_all() writes report.json and the other views that have a file, under these names.
std::vector<std::string> file_names();
void write_all(const score::Score& score, const std::string& folder);

}  // namespace numoracle::report
