#include "score/score_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <filesystem>
#include <limits>
#include <type_traits>
#include <utility>

#include "support/files.hpp"
#include "support/text.hpp"
#include "support/version.hpp"

namespace numoracle::score {
namespace {

constexpr std::size_t max_report_bytes = std::size_t{1} << 30;

// Each fields() lists the members of one struct, once, for both directions: `field` is a Writer or
// a Reader. A list of things with names becomes an object, through `field.by_name`. A member that
// an earlier release did not write goes through `field.if_set`, which leaves it out while it is
// empty.

template <typename Type, typename Wanted>
concept Is = std::same_as<std::remove_const_t<Type>, Wanted>;

void fields(auto& field, Is<baseline::Tolerance> auto& tolerance) {
  field("atol", tolerance.atol);
  field("rtol", tolerance.rtol);
}

void fields(auto& field, Is<Evidence> auto& evidence) {
  field("group", evidence.group);
  field("shape", evidence.shape);
  field("text", evidence.text);
  field("elements", evidence.elements);
  field.if_set("rejected_by", evidence.rejected_by);
}

void build_fields(auto& field, auto& build) {
  field("id", build.id);
  field("kernel", build.kernel);
  field("subject", build.subject);
  field("operator", build.operator_name);
  field("description", build.description);
  field("file", build.file);
  field("line", build.begin.line);
  field("column", build.begin.column);
  field("end_line", build.end.line);
  field("end_column", build.end.column);
  field("diff", build.diff);
  field("status", build.status);
  field("detail", build.detail);
  field("duplicate_of", build.duplicate_of);
  field("exposed_by", build.exposed_by);
}

void fields(auto& field, Is<ScoredMutant> auto& mutant) {
  build_fields(field, mutant);
  field("family", mutant.family);
  field("function", mutant.function);
  field("replacement", mutant.replacement);
  field("effect", mutant.effect);
  field("killed_by", mutant.killed_by);
  field("reached", mutant.reached);
  field("screened", mutant.screened);
  field.if_set("hidden_by_width", mutant.hidden_by_width);
  field("rejection", mutant.rejection);
}

void fields(auto& field, Is<CorrectBuild> auto& build) {
  build_fields(field, build);
  field("original", build.original);
  field("runs", build.runs);
  field.if_set("differing_runs", build.differing_runs);
  field("false_alarms", build.false_alarms);
  field("rejection", build.rejection);
}

void fields(auto& field, Is<PermittedEdit> auto& edit) {
  field("subject", edit.subject);
  field("operator", edit.operator_name);
  field("description", edit.description);
  field("file", edit.file);
  field("line", edit.line);
}

void fields(auto& field, Is<OracleTally> auto& tally) {
  field("killed", tally.killed);
  field("subtle_killed", tally.subtle_killed);
  field("latent_killed", tally.latent_killed);
  field("false_alarms", tally.false_alarms);
}

void tally_fields(auto& field, auto& tally) {
  field("correct_runs", tally.correct_runs);
  field("uncertified_runs", tally.uncertified_runs);
  field.if_set("distinct_outputs", tally.distinct_outputs);
  field("effective_mutants", tally.effective_mutants);
  field("subtle_mutants", tally.subtle_mutants);
  field("latent_mutants", tally.latent_mutants);
  field.by_name("oracles", tally.oracles);
}

void fields(auto& field, Is<Tally> auto& tally) {
  tally_fields(field, tally);
}

void fields(auto& field, Is<SubjectScore> auto& subject) {
  field("kernel", subject.kernel);
  tally_fields(field, subject);
  field("liger_stands_in", subject.liger_stands_in);
  field("tuned", subject.tuned);
  field("best_pair", subject.best_pair);
  field("uncertified_groups", subject.uncertified_groups);
  field("median_width", subject.median_width);
  field("resolution", subject.resolution);
  field.if_set("weak_groups", subject.weak_groups);
  field.if_set("warnings", subject.warnings);
  field.if_set("target", subject.compilation.target);
  field.if_set("unchecked", subject.compilation.unchecked);
}

void fields(auto& field, Is<SweepPair> auto& pair) {
  field("atol", pair.atol);
  field("rtol", pair.rtol);
  field("killed", pair.killed);
  field("subtle_killed", pair.subtle_killed);
  field("false_alarms", pair.false_alarms);
  field("quiet", pair.quiet);
}

void fields(auto& field, Is<Kills> auto& kills) {
  field("killed", kills.killed);
  field("subtle_killed", kills.subtle_killed);
  field("false_alarms", kills.false_alarms);
}

void fields(auto& field, Is<Sweep> auto& sweep) {
  field("best", sweep.best);
  field("per_subject", sweep.per_subject);
  field("pairs", sweep.pairs);
}

void fields(auto& field, Is<Contribution> auto& contribution) {
  field("killed_without", contribution.killed_without);
  field("subtle_killed_without", contribution.subtle_killed_without);
}

void fields(auto& field, Is<ScoredChange> auto& change) {
  field("subject", change.subject);
  field("label", change.label);
  field("expected", change.expected);
  field("result", change.result);
  field("differs", change.differs);
  field("exposed_by", change.exposed_by);
  field("noticed_by", change.noticed_by);
  field("noticed_on_normal", change.noticed_on_normal);
  field("fix_rejected_by", change.fix_rejected_by);
  field("crash", change.crash);
  field("rejection", change.rejection);
}

void fields(auto& field, Is<GateResult> auto& gate) {
  field("passed", gate.passed);
  field("message", gate.message);
  field("offenders", gate.offenders);
  field.if_set("warnings", gate.warnings);
}

void fields(auto& field, Is<Score> auto& score) {
  field("version", score.version);
  field("campaign", score.campaign);
  field("backend", score.backend);
  field("device", score.device);
  field("compiler", score.compiler);
  field("seed", score.seed);
  tally_fields(field, score.total);
  field("own_tolerances", score.own_tolerances);
  field.by_name("gates", score.gates);
  field.if_set("may_be_empty", score.may_be_empty);
  field("warnings", score.warnings);
  field.by_name("contributions", score.contributions);
  field.by_name("groups", score.groups);
  field.by_name("families", score.families);
  field.by_name("kernels", score.kernels);
  field.by_name("subjects", score.subjects);
  field("sweep", score.sweep);
  field("changes", score.changes);
  field("correct_builds", score.correct_builds);
  field("mutants", score.mutants);
  field.if_set("permitted_edits", score.permitted_edits);
  field("sources", score.sources);
}

// Appends JSON to a text as it goes, since a tree of a large report would outweigh the report.
class Writer {
 public:
  template <typename Value>
  void operator()(std::string_view key, const Value& value) {
    begin_member(key);
    write(value);
  }

  // An absent value has no member.
  template <typename Value>
  void operator()(std::string_view key, const std::optional<Value>& value) {
    if (value) {
      (*this)(key, *value);
    }
  }

  template <typename Value>
  void if_set(std::string_view key, const Value& value) {
    if (value != Value()) {
      (*this)(key, value);
    }
  }

  template <typename Named>
  void by_name(std::string_view key, const std::vector<Named>& list) {
    begin_member(key);
    open('{');
    for (const Named& item : list) {
      (*this)(item.name, item);
    }
    close('}');
  }

  std::string document(const Score& score) && {
    open('{');
    (*this)("format", report_format);
    fields(*this, score);
    close('}');
    text_ += '\n';
    return std::move(text_);
  }

 private:
  // Members down to this depth each start a line.
  static constexpr int deepest_line = 2;

  void new_line() { text_.append("\n").append(static_cast<std::size_t>(depth_), ' '); }

  void open(char bracket) {
    text_ += bracket;
    ++depth_;
    empty_ = true;
  }

  void close(char bracket) {
    if (--depth_ < deepest_line && !empty_) {
      new_line();
    }
    text_ += bracket;
    empty_ = false;
  }

  void begin_item() {
    text_ += empty_ ? "" : ",";
    empty_ = false;
    if (depth_ <= deepest_line) {
      new_line();
    }
  }

  void begin_member(std::string_view key) {
    begin_item();
    text_ += json::Value(key).dump() + (depth_ <= deepest_line ? ": " : ":");
  }

  void write(const std::string& text) { text_ += json::Value(text).dump(); }
  void write(Status status) { write(name_of(status)); }
  void write(Effect effect) { write(name_of(effect)); }
  void write(ChangeResult result) { write(name_of(result)); }
  void write(std::integral auto number) { text_ += fmt::format("{}", number); }

  // JSON has no NaN and no infinity, so those are strings.
  void write(double number) {
    if (std::isfinite(number)) {
      text_ += json::Value(number).dump();
    } else {
      write(std::isnan(number) ? "nan" : fmt::format("{}", number));
    }
  }

  // A report has many of these, so each is an array.
  void write(const Element& element) {
    open('[');
    begin_item();
    write(element.name);
    for (const double number : {element.value, element.low, element.high}) {
      begin_item();
      write(number);
    }
    close(']');
  }

  template <typename Item>
  void write(const std::vector<Item>& list) {
    open('[');
    for (const Item& item : list) {
      begin_item();
      write(item);
    }
    close(']');
  }

  template <typename Item>
  void write(const std::map<std::string, Item>& members) {
    open('{');
    for (const auto& [key, item] : members) {
      (*this)(key, item);
    }
    close('}');
  }

  template <typename Struct>
    requires std::is_class_v<Struct>
  void write(const Struct& value) {
    open('{');
    fields(*this, value);
    close('}');
  }

  std::string text_;
  int depth_ = 0;
  bool empty_ = true;  // True while the open array or object has no item yet.
};

// Reads the members of one object. Members that it does not know are left for later releases.
class Reader {
 public:
  explicit Reader(const json::Value& object) : object_(object) {}

  template <typename Value>
  void operator()(std::string_view key, Value& value) const {
    read(object_.at(key), value);
  }

  template <typename Value>
  void operator()(std::string_view key, std::optional<Value>& value) const {
    if (const json::Value* member = object_.find(key)) {
      read(*member, value.emplace());
    }
  }

  template <typename Value>
  void if_set(std::string_view key, Value& value) const {
    if (const json::Value* member = object_.find(key)) {
      read(*member, value);
    }
  }

  template <typename Named>
  void by_name(std::string_view key, std::vector<Named>& list) const {
    for (const auto& [name, member] : object_.at(key).object()) {
      read(member, list.emplace_back());
      list.back().name = name;
    }
  }

 private:
  static std::ptrdiff_t index_in(const std::vector<std::string>& names, const json::Value& from) {
    const auto found = std::find(names.begin(), names.end(), from.string());
    if (found == names.end()) {
      from.fail(
          fmt::format("unknown word '{}'{}", from.string(), suggestion(from.string(), names)));
    }
    return found - names.begin();
  }

  static void read(const json::Value& from, std::string& text) { text = from.string(); }
  static void read(const json::Value& from, bool& flag) { flag = from.boolean(); }

  static void read(const json::Value& from, Status& status) {
    status = static_cast<Status>(index_in(status_names(), from));
  }

  static void read(const json::Value& from, Effect& effect) {
    effect = static_cast<Effect>(index_in(effect_names(), from));
  }

  static void read(const json::Value& from, ChangeResult& result) {
    result = static_cast<ChangeResult>(index_in(change_result_names, from));
  }

  template <std::integral Integer>
  static void read(const json::Value& from, Integer& number) {
    if (from.integer() < 0 || !std::in_range<Integer>(from.integer())) {
      from.fail("the number is out of range");
    }
    number = static_cast<Integer>(from.integer());
  }

  static void read(const json::Value& from, double& number) {
    using Limits = std::numeric_limits<double>;
    const std::array special = {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()};
    number = from.is_string() ? special.at(index_in({"nan", "inf", "-inf"}, from)) : from.number();
  }

  static void read(const json::Value& from, Element& element) {
    const json::Array& parts = from.array();
    if (parts.size() != 4) {
      from.fail("expected [name, value, low, high]");
    }
    read(parts[0], element.name);
    read(parts[1], element.value);
    read(parts[2], element.low);
    read(parts[3], element.high);
  }

  template <typename Item>
  static void read(const json::Value& from, std::vector<Item>& list) {
    for (const json::Value& item : from.array()) {
      read(item, list.emplace_back());
    }
  }

  template <typename Item>
  static void read(const json::Value& from, std::map<std::string, Item>& members) {
    for (const auto& [key, item] : from.object()) {
      read(item, members[key]);
    }
  }

  template <typename Struct>
    requires std::is_class_v<Struct>
  static void read(const json::Value& from, Struct& value) {
    const Reader reader(from);
    fields(reader, value);
  }

  const json::Value& object_;
};

}  // namespace

std::string report_json(const Score& score) {
  return Writer().document(score);
}

Score score_from_json(const json::Value& report) {
  if (!report.is_object() || !report.find("format") || !report.find("oracles")) {
    report.fail("this is not a report.json of numoracle");
  }
  const json::Value& format = report.at("format");
  if (format.integer() != report_format) {
    format.fail(fmt::format("the report has format {}, and numoracle {} reads format {}; upgrade",
                            format.integer(), version(), report_format));
  }
  Score score;
  const Reader reader(report);
  fields(reader, score);
  if (score.total.find(score.judge()) == nullptr) {
    report.at("oracles").fail("the oracle 'numoracle' is missing");
  }
  return score;
}

std::string report_path(const std::string& path) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  return is_folder ? (std::filesystem::path(path) / "report.json").string() : path;
}

Score read_report(const std::string& path) {
  const std::string file = report_path(path);
  return score_from_json(json::parse(decode_text(read_file(file, max_report_bytes), file), file));
}

}  // namespace numoracle::score
