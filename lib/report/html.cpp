// The HTML view is page/index.html with its style, its scripts and report.json inside it.
#include <stdexcept>

#include "report/report.hpp"
#include "score/score_json.hpp"
#include "support/embedded.hpp"

namespace numoracle {
EmbeddedFiles report_page_files();
}

namespace numoracle::report {
namespace {

std::string_view page_file(std::string_view name) {
  for (const EmbeddedFile& file : report_page_files()) {
    if (file.name == name) {
      return file.contents;
    }
  }
  throw std::logic_error("the report page has no file " + std::string(name));
}

// In JSON a "<" can only be inside a string. With none left, nothing can close the script element.
void append_as_script_data(std::string& page, std::string_view json) {
  page.reserve(page.size() + json.size() + json.size() / 8);
  for (const char letter : json) {
    if (letter == '<') {
      page += "\\u003c";
    } else {
      page += letter;
    }
  }
}

}  // namespace

// Each {{NAME}} in index.html stands for that file. What is put in is never searched again.
std::string html(const score::Score& score) {
  std::string page;
  std::string_view rest = page_file("index.html");
  for (std::size_t open = rest.find("{{"); open != std::string_view::npos; open = rest.find("{{")) {
    const std::size_t close = rest.find("}}", open);
    const std::string_view name = rest.substr(open + 2, close - open - 2);
    page += rest.substr(0, open);
    if (name == "report.json") {
      append_as_script_data(page, score::report_json(score));
    } else {
      page += page_file(name);
    }
    rest.remove_prefix(close + 2);
  }
  page += rest;
  return page;
}

}  // namespace numoracle::report
