// The views in text. tests/cli/test_reports.py gives the others to real parsers and a browser.
#include "made_facts.hpp"
#include "report/layout.hpp"
#include "report/report.hpp"
#include "support/json.hpp"
#include "support/text.hpp"
#include "testing.hpp"

namespace numoracle::report {
namespace {

using testing::MadeFacts;

TEST_CASE("a percentage never rounds to none or to all") {
  CHECK(ratio(1, 34000) == "1/34,000 (<0.1%)");
  CHECK(ratio(33999, 34000) == "33,999/34,000 (>99.9%)");
  CHECK(ratio(1, 8) == "1/8 (12.5%)");
  CHECK(ratio(0, 0) == "0/0");
}

TEST_CASE("control characters and malformed UTF-8 are replaced, and other text is kept") {
  CHECK(printable("π\t😀\r\n") == "π\t😀\n");
  CHECK(printable("\x1b[2J") == "�[2J");
  CHECK(printable("\xC2\x9B|\xED\xA0\x80|\xE2\x82") == "��|���|��");
}

TEST_CASE("users' text cannot leave a Markdown cell or block") {
  CHECK(markdown_text("a|b\n<i> _x_ rms_norm") == R"(a\|b \<i\> \_x\_ rms_norm)");
  CHECK(markdown_block("```\n# title") == "````text\n```\n# title\n````\n");
}

TEST_CASE("a table too wide for the terminal is cut, and keeps every column") {
  Table table{.header = {"group"}, .rows = {{"normal"}}};
  for (int column = 0; column < 20; ++column) {
    table.header.push_back("tolerance" + std::to_string(column));
    table.rows[0].push_back(std::to_string(1000 + column));
  }
  const std::string text = text_table(table);
  for (const std::string& line : split(text, '\n')) {
    CHECK(line.size() <= terminal_width);
  }
  for (const std::string& cell : table.rows[0]) {
    CHECK_CONTAINS(text, cell);
  }
}

TEST_CASE("a large campaign's false alarms fit in one table of 100 columns") {
  MadeFacts made({"near_overflow"});
  score::Score score = made.score();
  score.total.oracles.clear();
  for (const char* name : {"numoracle", "numoracle-statistical", "torch", "vllm", "kernelbench",
                           "liger", "twice-eager", "nmse", "tuned"}) {
    score.total.oracles.push_back({.name = name, .false_alarms = 2345});
  }
  score.groups[0].oracles = score.total.oracles;
  score.groups[0].correct_runs = 12345;
  const std::string text = terminal(score);
  CHECK(text.find("near_overflow") == text.rfind("near_overflow"));
  for (const std::string& line : split(text, '\n')) {
    CHECK(line.size() <= terminal_width);
  }
}

TEST_CASE("the terminal opens with a false alarm and its explanation, and lists survivors") {
  MadeFacts made;
  made.original(". n");
  made.execution("original").rejection = {.case_index = 1, .text = "y[3] is one step low"};
  made.mutant("alive", "dt .");
  made.mutant("dead", "dn .");
  const std::string text = terminal(made.score());
  CHECK(text.starts_with("FALSE ALARMS: numoracle rejected 1/2 (50.0%) runs"));
  CHECK(text.find("On large, N=8:\n  y[3] is one step low") < text.find("Kills and false alarms"));
  CHECK_CONTAINS(text,
                 "scale.cu:2: add in place of multiplying\n  alive: subtle; killed by torch\n"
                 "-y = x * 2;\n+y = x + 2;\n");
  CHECK(text.find("dead") == std::string::npos);
}

TEST_CASE("survivors do not bury an original that is rejected on every input") {
  MadeFacts made;
  made.original("n n");
  made.mutant("alive", "dn dn");
  CHECK(terminal(made.score()).find("alive") == std::string::npos);
  CHECK_CONTAINS(terminal(made.score()), "rejects the original of scale.bf16 on every input");
}

TEST_CASE("a campaign whose mutants mostly fail to compile says why") {
  MadeFacts made;
  made.mutant("a", ". .").state = score::BuildFacts::State::not_compiled;
  made.subject().builds.back().log = "error: no memory";
  CHECK_CONTAINS(terminal(made.score()), "did not compile. The first is a: error: no memory");
}

TEST_CASE("a campaign of changes shows them, and no empty table of kills") {
  MadeFacts made;
  made.before(". dnat").expected = score::ChangeResult::parity_only;
  const std::string text = terminal(made.score());
  CHECK_CONTAINS(text, "scale.bf16: fault exposed, fix accepted (EXPECTED parity_only)");
  CHECK_CONTAINS(text, "notice the change: torch; on normal inputs: none");
  CHECK(text.find("Kills") == std::string::npos);
  CHECK_CONTAINS(tables(made.score()), "| large | torch | none | none |");
}

TEST_CASE("no baseline is said to notice a race") {
  MadeFacts made;
  made.before(". .").before = score::Execution{.crash = "race: two threads write one word"};
  CHECK_CONTAINS(tables(made.score()), "| a crash | not judged | not judged | none |");
  made.mutant("racy", ". .");
  made.execution("racy") = {.crash = "race: two threads write one word"};
  CHECK_CONTAINS(tables(made.score()), "No row counts the 1 mutant that the harness stopped");
}

TEST_CASE("every view warns of wide regions, before any survivor") {
  MadeFacts made;
  made.subject().cases[0].power.weaknesses = {{oracle::Weakness::Kind::wide, "y", "far too wide"}};
  made.mutant("alive", "d .");
  for (const std::string& format : format_names()) {
    INFO(format);
    const std::string text = render(made.score(), format);
    // A spreadsheet has the warning in the survivor's own row.
    CHECK(text.find("far too wide") < (format == "csv" ? text.size() : text.rfind("alive")));
  }
  CHECK(markdown(made.score()).find("far too wide") < markdown(made.score()).find("<details>"));
  CHECK_CONTAINS(markdown(made.score()), "See the warnings about scale.bf16.**");
}

TEST_CASE("the reports give each subject's target, and say once that nvcc was not asked") {
  MadeFacts made;
  made.subject().compilation = {.target = "sm_90a", .unchecked = "there is no nvcc"};
  CHECK_CONTAINS(terminal(made.score()), "compiled for sm_90a");
  score::SubjectFacts other = made.subject();
  other.name = "other";
  other.compilation.target = "sm_80";
  made.facts.subjects.push_back(other);
  for (const std::string& text : {terminal(made.score()), markdown(made.score())}) {
    CHECK_CONTAINS(text, "Compiled for sm_80 (other); sm_90a (scale.bf16).");
    CHECK_CONTAINS(text, "(there is no nvcc): scale.bf16, other.");
  }
}

TEST_CASE("Stryker gets the language of each file") {
  MadeFacts made;
  made.mutant("a", "d .");
  made.mutant("b", "d .").edit.file = "scale.py";
  const json::Value files = json::parse(stryker(made.score()), "stryker.json").at("files");
  CHECK(files.at("scale.cu").at("language").string() == "cpp");
  CHECK(files.at("scale.py").at("language").string() == "python");
}

TEST_CASE("the tables say where a baseline kills more") {
  MadeFacts made;
  made.mutant("a", "dt .");
  CHECK_CONTAINS(tables(made.score()), "| family classic | torch | 1/1 (100%) | 0/1 (0%) |");
}

TEST_CASE("a pull request's summary stays short however many mutants survive") {
  MadeFacts made;
  for (int index = 0; index < 500; ++index) {
    made.mutant(std::to_string(index), "d .").diff = std::to_string(index) + std::string(5000, 'x');
  }
  const std::string text = markdown(made.score());
  CHECK(text.size() < 65536);
  CHECK_CONTAINS(text, "20 of 500 shown");
}

TEST_CASE("agreement counts only the mutants that ran in both results") {
  const auto result = [](std::string_view disputed, std::string_view fickle, bool screened) {
    MadeFacts made;
    made.mutant("agreed", "dn .");
    made.mutant("disputed", disputed);
    made.mutant("fickle", fickle);
    made.mutant("same code", ". .").fingerprint = "original";
    made.mutant("wild", ". .");
    made.execution("wild") = {.crash = "hang", .screened = screened};
    return made.score();
  };
  const std::string text = agreement(result("dn .", ". .", false), result("d .", "d .", true));
  CHECK_CONTAINS(text, "| same status | 2/3 (66.7%) |");
  CHECK_CONTAINS(text, "| same status and numoracle verdict | 1/3 (33.3%) |");
  CHECK_CONTAINS(text, "| effective, killed | effective, survives |");
  CHECK(text.find("wild") == std::string::npos);
}

TEST_CASE("Stryker's columns count UTF-16 units") {
  MadeFacts made;
  made.subject().sources["scale.cu"] = "\n/*π😀*/x\n";
  edit::Edit& edit = made.mutant("a", "d .").edit;
  edit.begin = {2, 11};
  edit.end = {2, 12};
  const json::Value report = json::parse(stryker(made.score()), "stryker.json");
  const json::Value& mutant = report.at("files").at("scale.cu").at("mutants").array().at(0);
  CHECK(mutant.at("location").at("start").at("column").integer() == 8);
  CHECK(mutant.at("status").string() == "Survived");
}

}  // namespace
}  // namespace numoracle::report
