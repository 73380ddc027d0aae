// Writes the report on one set of outputs, as text and as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "oracle/fits.hpp"
#include "oracle/survey.hpp"
#include "support/text.hpp"

namespace numoracle::oracle {
namespace {

using ir::Node;
using ir::NodeId;
using ir::Op;

constexpr int details_format = 1;
constexpr std::size_t most_samples = 64;
constexpr std::size_t most_sources_tried = 32;
constexpr std::size_t most_sources_shown = 3;

// Both follow the order of Verdict.
constexpr std::string_view headings[] = {"ACCEPT", "INCONCLUSIVE", "REJECT"};
constexpr std::string_view verdicts[] = {"accepted", "inconclusive", "rejected"};

// Nine digits tell all f32 values apart.
std::string show(double value, Format format) {
  return format == Format::f64 ? fmt::format("{}", value) : fmt::format("{:.9g}", value);
}

// JSON has no infinities and no NaN.
json::Value number(double value) {
  return std::isfinite(value) ? json::Value(value) : json::Value(fmt::format("{}", value));
}

json::Value json_numbers(const Shape& values) {
  return json::Array(values.begin(), values.end());
}

// The share is rounded down, so that 100% means all.
std::string percent(std::int64_t part, std::int64_t whole) {
  return fmt::format("{:g}%", whole == 0 ? 100 : std::floor(1000.0 * part / whole) / 10);
}

std::string describe_places(const std::vector<bool>& marks, std::string_view noun) {
  const auto count = std::count(marks.begin(), marks.end(), true);
  const auto first = std::find(marks.begin(), marks.end(), true) - marks.begin();
  const auto run = std::find(marks.begin() + first, marks.end(), false) - marks.begin() - first;
  if (count == 1) {
    return fmt::format("{} {}", noun, first);
  }
  if (count == std::ssize(marks)) {
    return fmt::format("all {}s", noun);
  }
  return count == run ? fmt::format("{}s {} to {}", noun, first, first + count - 1)
                      : fmt::format("{} of {} {}s", with_commas(count),
                                    with_commas(std::ssize(marks)), noun);
}

std::string describe_misses(const Findings& found) {
  if (found.non_finite == found.outside) {
    return "every miss is NaN or infinite";
  }
  if (found.non_finite > 0) {
    return fmt::format("{} of the misses are NaN or infinite",
                       percent(found.non_finite, found.outside));
  }
  if (found.zeros == found.outside) {
    return "every miss is zero";
  }
  std::string direction;
  if (found.toward_zero == found.outside || found.toward_zero == 0) {
    direction = found.toward_zero > 0 ? "toward zero" : "away from zero";
  } else if (found.above == found.outside || found.above == 0) {
    direction = found.above > 0 ? "too high" : "too low";
  }
  if (found.one_step == found.outside) {
    return "every miss is one step " + (direction.empty() ? "off, either way" : direction);
  }
  return fmt::format("{}, {} of them by one step",
                     direction.empty() ? "the misses go both ways" : "every miss is " + direction,
                     percent(found.one_step, found.outside));
}

std::string describe_loss(Loss loss, const Node& node) {
  const bool converts = std::holds_alternative<ir::Cast>(node.attributes);
  switch (loss) {
    case Loss::range:
      return fmt::format("may leave the finite range of {}",
                         converts ? name_of(node.conversion().format) : "its working format");
    case Loss::domain:
      return "may have an operand outside its domain";
    case Loss::masked:
      return "has a row that is wholly masked";
    case Loss::non_finite:
      return "meets an infinity or a NaN, on which conforming kernels differ";
    case Loss::index:
      return "may have an index out of range";
  }
  return {};
}

std::vector<std::string> assumptions_of(const Steps& steps) {
  std::vector<std::string> parts;
  const auto note = [&parts](const std::string& part) {
    if (std::ranges::count(parts, part) == 0) {
      parts.push_back(part);
    }
  };
  bool is_fast = false;
  for (const Step& step : steps.steps) {
    const Node& node = steps.program.nodes[step.node];
    is_fast = is_fast || node.math == ir::Math::fast;
    if (step.rule->accumulates) {
      const auto [format, depth] = node.accumulation();
      const auto* contraction = std::get_if<ir::Contraction>(&node.attributes);
      const bool is_contiguous =
          contraction != nullptr && contraction->order == ir::Order::contiguous;
      note(fmt::format("{} sums {}", name_of(format),
                       depth           ? fmt::format("of depth {}", *depth)
                       : is_contiguous ? "over consecutive terms"
                                       : "in any order"));
    }
    if (step.unit_format != Format::f64) {
      note(fmt::format("{} tensor cores", name_of(step.unit_format)));
    }
  }
  note(is_fast ? "fast math" : "precise math");
  note("profile " + steps.options.profile->name);
  note(steps.options.mode == Mode::statistical ? "statistical mode" : "fixed-input mode");
  return parts;
}

json::Value power_json(const Power& power) {
  return json::Object{{"elements", power.elements},
                      {"uncertified", power.uncertified},
                      {"single_valued", power.single_valued},
                      {"median_width", power.median_width},
                      {"zeros_pass", power.zeros_pass}};
}

// A source is the operations of one kind on one line, with their part in the width of a region.
struct Source {
  int line = 0;
  std::string_view operation;
  std::vector<NodeId> nodes;
  double share = 0;
};

// The latest source comes first.
std::vector<Source> sources_of(const Steps& steps, int output) {
  std::vector<Source> sources;
  std::set<StepId> needed{steps.stores[output]};
  while (!needed.empty() && sources.size() < most_sources_tried) {
    const Step& step = steps.steps[needed.extract(std::prev(needed.end())).value()];
    needed.insert(step.operands.begin(), step.operands.end());
    const Node& node = steps.program.nodes[step.node];
    if (step.never_wider) {
      continue;
    }
    const auto same = std::ranges::find_if(sources, [&](const Source& source) {
      return source.line == node.where.line && source.operation == name_of(node);
    });
    if (same == sources.end()) {
      sources.push_back({node.where.line, name_of(node), {step.node}});
    } else {
      same->nodes.push_back(step.node);
    }
  }
  return sources;
}

class Report {
 public:
  Report(const Steps& steps, const Data& data)
      : steps_(steps),
        program_(steps.program),
        data_(data),
        evaluation_(steps, data),
        survey_(survey(steps, data, evaluation_, Until::end)) {}

  Explanation write() && {
    result_.verdict = survey_.verdict();
    add_heading();
    if (result_.verdict == Verdict::rejected) {
      add_rejection();
    }
    add_losses();
    add_power();
    const std::vector<std::string> assumptions = assumptions_of(steps_);
    add_line("assumes", join(assumptions, ", "));
    result_.details.set("assumes", assumptions);
    return std::move(result_);
  }

 private:
  int outputs() const { return static_cast<int>(program_.outputs.size()); }
  const std::string& name(int output) const { return program_.outputs[output].name; }
  Format format(int output) const { return data_.outputs[output].format(); }

  Shape index_of(int output, std::int64_t position) const {
    return unravel(position, judged_shape(program_, output));
  }

  std::string element(int output, std::int64_t position) const {
    return name(output) + to_string(index_of(output, position));
  }

  void add_line(std::string_view label, std::string_view text) {
    result_.text += fmt::format("{:<9}{}\n", label, text);
  }

  void add_heading() {
    const auto verdict = static_cast<std::size_t>(result_.verdict);
    std::string start = fmt::format("{} {}", headings[verdict], program_.file);
    json::Array entries;
    for (int output = 0; output < outputs(); ++output) {
      const Findings& found = survey_.outputs[output];
      const Power power = found.widths.power();
      const Shape shape = judged_shape(program_, output);
      result_.text +=
          fmt::format("{}  {}: {}{}   {} of {} outside, {} uncertified\n", start, name(output),
                      name_of(format(output)), to_string(shape), with_commas(found.outside),
                      with_commas(power.elements), with_commas(power.uncertified));
      start.assign(start.size(), ' ');
      entries.emplace_back(json::Object{{"name", name(output)},
                                        {"type", name_of(format(output))},
                                        {"shape", json_numbers(shape)},
                                        {"outside", found.outside},
                                        {"power", power_json(power)}});
    }
    result_.details = json::Object{{"format", details_format},
                                   {"verdict", verdicts[verdict]},
                                   {"reference", program_.file},
                                   {"outputs", std::move(entries)}};
  }

  void add_rejection() {
    const auto worst = std::ranges::max_element(
        survey_.outputs, {}, [](const Findings& found) { return found.worst.steps; });
    if (worst->outside > 0) {
      add_worst(static_cast<int>(worst - survey_.outputs.begin()), worst->worst);
      add_pattern(*worst);
    } else {
      add_conflict(*survey_.conflict);
    }
    const std::optional<Fit> fit = find_fit(steps_, data_, survey_);
    result_.details.set("fits", fit ? json::Value(fit->plan) : json::Value());
    if (!fit) {
      return add_line("fits", "no nearby plan admits every element");
    }
    const Power before = survey_.power();
    if (2 * fit->power.single_valued >= before.single_valued &&
        fit->power.median_width <= 16 * std::max(before.median_width, 1.0)) {
      return add_line("fits", fit->plan + " admits every element");
    }
    add_line("fits", "only a much wider plan admits every element, which may be chance:");
    add_line("", fmt::format("{}, where {} of regions hold one value and the median is {} wide",
                             fit->plan, percent(fit->power.single_valued, fit->power.elements),
                             counted(fit->power.median_width, "step")));
  }

  void add_worst(int output, Miss miss) {
    const Regions regions = evaluation_.regions_around(output, miss.position, most_samples);
    const std::size_t i = miss.position - regions.allowed.first;
    const Interval allowed = regions.allowed[i];
    const Interval unrounded = regions.unrounded[i];
    const double value = data_.outputs[output].at(miss.position);
    const auto shown = [&](double x) { return show(x, format(output)); };
    add_line(
        "worst",
        fmt::format("{} = {}, allowed {}{}", element(output, miss.position), shown(value),
                    allowed.lo < allowed.hi ? shown(allowed.lo) + " to " + shown(allowed.hi)
                                            : shown(allowed.lo) + " only",
                    miss.steps < infinity ? " (" + counted(miss.steps, "step") + " away)" : ""));

    std::vector<std::string> shares;
    json::Array entries;
    for (const Source& source : widest_sources(output, miss.position, unrounded)) {
      shares.push_back(
          fmt::format("line {} {} {:.0f}%", source.line, source.operation, 100 * source.share));
      entries.emplace_back(json::Object{
          {"line", source.line}, {"operation", source.operation}, {"share", source.share}});
    }
    const std::string before =
        unrounded.lo < unrounded.hi
            ? fmt::format("[{}, {}]", shown(unrounded.lo), shown(unrounded.hi))
            : "exactly " + shown(unrounded.lo);
    add_line("", fmt::format("before the store: {}{}{}", before,
                             shares.empty() ? "" : "; width from ", join(shares, ", ")));
    result_.details.set(
        "worst",
        json::Object{{"output", name(output)},
                     {"index", json_numbers(index_of(output, miss.position))},
                     {"value", number(value)},
                     {"allowed", json::Array{number(allowed.lo), number(allowed.hi)}},
                     {"steps", number(miss.steps)},
                     {"before_store", json::Array{number(unrounded.lo), number(unrounded.hi)}},
                     {"width_from", std::move(entries)}});
    add_samples(regions, i);
  }

  // A source's part is what the width loses when that source alone is free of error.
  std::vector<Source> widest_sources(int output, std::int64_t position, Interval unrounded) const {
    const double width = unrounded.hi - unrounded.lo;
    if (!(width > 0 && width < infinity)) {
      return {};
    }
    std::vector<Source> sources = sources_of(steps_, output);
    double total = 0;
    for (Source& source : sources) {
      const Steps without = lower(program_, steps_.options, source.nodes);
      const Regions regions = Evaluation(without, data_).regions_around(output, position);
      const Interval left = regions.unrounded[position - regions.allowed.first];
      source.share = larger(width - (left.hi - left.lo), 0);
      total += source.share;
    }
    for (Source& source : sources) {
      source.share /= std::max(total, width);
    }
    std::erase_if(sources, [](const Source& source) { return source.share < 0.01; });
    std::ranges::sort(sources, std::greater(), &Source::share);
    sources.resize(std::min(sources.size(), most_sources_shown));
    return sources;
  }

  void add_samples(const Regions& regions, std::size_t centre) {
    const std::size_t first = centre - std::min(centre, most_samples / 2);
    for (std::size_t i = first; i < std::min(first + most_samples, regions.allowed.size()); ++i) {
      const std::int64_t position = regions.allowed.first + static_cast<std::int64_t>(i);
      const Interval region =
          is_uncertified(regions.allowed[i]) ? Interval{-infinity, infinity} : regions.allowed[i];
      result_.samples.push_back({name(regions.output), index_of(regions.output, position),
                                 data_.outputs[regions.output].at(position), region.lo, region.hi});
    }
  }

  void add_pattern(const Findings& found) {
    std::string pattern = describe_misses(found);
    if (found.rows.size() > 1) {
      pattern += ", in " + describe_places(found.rows, "row");
    }
    if (found.columns.size() > 1) {
      pattern +=
          (found.rows.size() > 1 ? " and " : ", in ") + describe_places(found.columns, "column");
    }
    add_line("pattern", pattern);
    result_.details.set("pattern", pattern);
  }

  void add_conflict(const Conflict& conflict) {
    const Node& shared = program_.nodes[conflict.shared];
    const double value = data_.outputs[conflict.output].at(conflict.position);
    add_line("joint",
             fmt::format("every element is in its region, but no one value of {} (line {}) "
                         "explains both",
                         shared.name.empty() ? "shared" : shared.name, shared.where.line));
    add_line("", fmt::format("{} = {} and the other elements that read it",
                             element(conflict.output, conflict.position),
                             show(value, format(conflict.output))));
    result_.details.set(
        "joint", json::Object{{"output", name(conflict.output)},
                              {"index", json_numbers(index_of(conflict.output, conflict.position))},
                              {"line", shared.where.line}});
    const Regions regions =
        evaluation_.regions_around(conflict.output, conflict.position, most_samples);
    add_samples(regions, conflict.position - regions.allowed.first);
  }

  void add_losses() {
    json::Array entries;
    for (int output = 0; output < outputs(); ++output) {
      for (const auto& [code, lost] : survey_.outputs[output].losses) {
        const Interval marker{not_a_number, code};
        const Node& node = program_.nodes[node_of_loss(marker)];
        const std::string cause =
            fmt::format("{} {}", name_of(node), describe_loss(loss_of(marker), node));
        add_line(entries.empty() ? "lost" : "",
                 fmt::format("line {} {}: {}, first {}", node.where.line, cause,
                             counted(static_cast<double>(lost.count), "element"),
                             element(output, lost.first)));
        entries.emplace_back(json::Object{{"output", name(output)},
                                          {"line", node.where.line},
                                          {"cause", cause},
                                          {"elements", lost.count},
                                          {"first", json_numbers(index_of(output, lost.first))}});
      }
    }
    result_.details.set("uncertified", std::move(entries));
  }

  void add_power() {
    std::vector<std::string> warnings;
    for (int output = 0; output < outputs(); ++output) {
      const Widths& widths = survey_.outputs[output].widths;
      const Power& power = result_.by_output.emplace_back(widths.power_of_output(program_, output));
      const std::string median = "median width " + counted(power.median_width, "step");
      const std::string_view zeros = power.zeros_pass ? "zeros would pass" : "zeros would fail";
      add_line(output == 0 ? "power" : "",
               fmt::format("{}{} of regions hold one value; {}; {}",
                           outputs() > 1 ? name(output) + ": " : "",
                           percent(power.single_valued, power.elements), median, zeros));
      for (const Weakness& weakness : power.weaknesses) {
        warnings.push_back(weakness.text);
      }
    }
    for (const std::string& warning : warnings) {
      add_line("warning", warning);
    }
    result_.details.set("power", power_json(survey_.power()));
    result_.details.set("warnings", warnings);
  }

  const Steps& steps_;
  const ir::Program& program_;
  const Data& data_;
  Evaluation evaluation_;
  Survey survey_;
  Explanation result_;
};

}  // namespace

// The heading has a line for each output, and the later ones are indented to match the first.
void Explanation::restate(Verdict other) {
  const std::size_t width = headings[static_cast<std::size_t>(verdict)].size();
  std::string start(headings[static_cast<std::size_t>(other)]);
  for (std::size_t line = 0, at = 0; line < by_output.size(); ++line) {
    text.replace(at, width, start);
    start.assign(start.size(), ' ');
    at = text.find('\n', at) + 1;
  }
  verdict = other;
  details.set("verdict", verdicts[static_cast<std::size_t>(other)]);
}

Explanation explain(const ir::Program& program, const Tensors& inputs, const Tensors& outputs,
                    const Options& options) {
  const Steps steps = lower(program, options);
  const Data data{ordered_inputs(program, inputs), ordered_outputs(program, outputs)};
  return Report(steps, data).write();
}

}  // namespace numoracle::oracle
