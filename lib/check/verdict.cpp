#include "check/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "baseline/baseline.hpp"
#include "baseline/tolerances.hpp"
#include "check/evidence.hpp"
#include "check/sample.hpp"
#include "oracle/survey.hpp"
#include "support/text.hpp"

namespace numoracle::check {
namespace {

// An accepted output is compared with assert_close in full only if that takes this few operations.
constexpr double most_compared_work = 1 << 23;

json::Value finite_or_null(double value) {
  return std::isfinite(value) ? json::Value(value) : json::Value();
}

std::string prefix_for(const ir::Program& program, std::size_t output) {
  return program.outputs.size() > 1 ? program.outputs[output].name + ": " : "";
}

std::string describe_score(const noise::NoiseCoverage& coverage, const noise::NoiseScore& score) {
  if (coverage.judged == 0) {
    return "not applied: " + coverage.abstention;
  }
  std::string text = fmt::format(
      "{:.3g} times the limit, over {} {} elements", score.factor(),
      coverage.judged == coverage.elements ? "all" : with_commas(coverage.judged) + " of",
      with_commas(coverage.elements));
  if (coverage.judged < coverage.sampled) {
    text += fmt::format("; it abstains on {}", with_commas(coverage.sampled - coverage.judged));
  }
  return coverage.is_screened ? text + "; the rest were screened" : text;
}

void add_noise_rejection(oracle::Explanation& result, const noise::NoiseScore& score) {
  const oracle::Sample& worst = score.worst;
  if (score.peak >= score.gain) {
    add_line(result.text, "worst",
             fmt::format("{}{} = {:.9g}, where the exact value is {:.9g} and noise explains {:.3g}",
                         worst.output, to_string(worst.index), worst.value,
                         (worst.low + worst.high) / 2, (worst.high - worst.low) / 2));
  } else {
    const std::string where =
        score.is_of_one_row
            ? fmt::format("the row that holds {}{}", worst.output, to_string(worst.index))
            : worst.output;
    add_line(result.text, "pattern",
             fmt::format("no one error need be large, but those of {} lean {} zero", where,
                         score.leans_inward ? "toward" : "away from"));
  }
  add_line(result.text, "basis",
           fmt::format("rejected by the noise test, at {:.3g} times its limit. That is evidence, "
                       "not proof: it assumes that",
                       score.factor()));
  add_line(result.text, "", fmt::format("{}. --regions-only leaves it out", noise::assumption));
  result.samples = {worst};
  result.details.set("rejected_by", "noise");
}

void add_ruling(oracle::Explanation& result, const ir::Program& program,
                const NoiseEvidence& evidence, const Ruling& ruling) {
  json::Array entries;
  for (std::size_t output = 0; output < ruling.scores.size(); ++output) {
    const noise::NoiseScore& score = ruling.scores[output];
    const noise::NoiseCoverage& coverage = evidence.test(output).coverage();
    add_line(result.text, output == 0 ? "noise" : "",
             prefix_for(program, output) + describe_score(coverage, score));
    entries.emplace_back(json::Object{
        {"name", program.outputs[output].name},
        {"peak", finite_or_null(score.peak)},
        {"gain", finite_or_null(score.gain)},
        {"sampled", coverage.sampled},
        {"judged", coverage.judged},
        {"screened", coverage.is_screened},
        {"abstains", coverage.judged == 0 ? json::Value(coverage.abstention) : json::Value()}});
    result.by_output[output].resolution = evidence.resolution(output);
  }
  const noise::NoiseScore& worst =
      *std::ranges::max_element(ruling.scores, {}, &noise::NoiseScore::factor);
  result.details.set("noise", json::Object{{"factor", finite_or_null(worst.factor())},
                                           {"assumes", noise::assumption},
                                           {"zeros_pass", evidence.passes_wrong_zeros()},
                                           {"outputs", std::move(entries)}});
  if (ruling.verdict == Verdict::rejected) {
    add_noise_rejection(result, worst);
  } else if (evidence.passes_wrong_zeros()) {
    add_line(result.text, "basis",
             "zeros are wrong here and would pass too, so this shows nothing");
  } else if (ruling.verdict == Verdict::accepted && result.verdict == Verdict::inconclusive) {
    add_line(result.text, "basis",
             "the noise test judged the uncertified elements. That is evidence, not proof");
  }
  result.restate(ruling.verdict);
}

void add_resolution(oracle::Explanation& result, const ir::Program& program) {
  json::Object by_name;
  for (std::size_t output = 0; output < result.by_output.size(); ++output) {
    const double resolution = result.by_output[output].resolution;
    by_name.emplace_back(program.outputs[output].name, finite_or_null(resolution));
    if (result.verdict != Verdict::rejected) {
      add_line(result.text, output == 0 ? "resolves" : "",
               prefix_for(program, output) +
                   (std::isfinite(resolution)
                        ? fmt::format("an error of scale of {:.2g} would be rejected", resolution)
                        : "no error of scale would be rejected"));
    }
  }
  result.details.set("resolution", finite_or_null(oracle::coarsest_resolution(result.by_output)));
  result.details.set("resolutions", by_name);
}

bool passes_assert_close(const Problem& problem) {
  const baseline::Expected expected(problem.program, problem.inputs);
  return expected.judge("torch", {})(problem.outputs) == Verdict::accepted;
}

bool sample_fails_assert_close(const Problem& problem, const NoiseEvidence& evidence) {
  for (std::size_t output = 0; output < problem.program.outputs.size(); ++output) {
    const Format format = problem.program.outputs[output].format;
    const auto [atol, rtol] =
        baseline::fixed_tolerance("torch", {}, format, format).value_or(baseline::Tolerance{});
    const auto [stored, expected] = evidence.test(output).sample(problem.outputs);
    for (std::size_t i = 0; i < stored.size(); ++i) {
      if (std::abs(stored[i] - expected[i]) > atol + rtol * std::abs(expected[i])) {
        return true;
      }
    }
  }
  return false;
}

// A comparison in full takes a second evaluation, which a large accepted output does not pay for.
void add_comparison(oracle::Explanation& result, const Problem& problem,
                    const std::optional<NoiseEvidence>& evidence) {
  if (result.verdict == Verdict::rejected) {
    const bool passes = passes_assert_close(problem);
    add_line(result.text, "compare",
             passes ? "torch.testing.assert_close would pass this output"
                    : "torch.testing.assert_close would fail this output too");
    result.details.set("compare", json::Object{{"torch", passes ? "accepted" : "rejected"}});
  } else if (result.verdict == Verdict::accepted && evidence &&
             (work_of(problem.program) <= most_compared_work
                  ? !passes_assert_close(problem)
                  : sample_fails_assert_close(problem, *evidence))) {
    add_line(result.text, "compare", "torch.testing.assert_close would fail this output");
    result.details.set("compare", json::Object{{"torch", "rejected"}});
  }
}

void add_extent(oracle::Explanation& result, const Problem& whole, const Problem& sample) {
  std::int64_t judged = 0;
  std::int64_t elements = 0;
  for (std::size_t output = 0; output < whole.program.outputs.size(); ++output) {
    const oracle::Excerpt& excerpt = sample.excerpts[output];
    const Shape& shape = sample.program.outputs[output].shape;
    const std::int64_t own = element_count(shape);
    const std::int64_t all = element_count(excerpt.whole);
    const std::string extent =
        own == all
            ? fmt::format("all {} elements were judged", with_commas(all))
            : fmt::format("{} of {} elements were judged, in {} of {} rows, edges included",
                          with_commas(own), with_commas(all), with_commas(own / shape.back()),
                          with_commas(all / excerpt.whole.back()));
    add_line(result.text, output == 0 ? "sample" : "", prefix_for(whole.program, output) + extent);
    judged += own;
    elements += all;
  }
  result.details.set("sample", json::Object{{"judged", judged}, {"elements", elements}});
}

oracle::Explanation report_on_all(const Problem& problem, Diagnosis diagnosis) {
  const bool diagnoses = diagnosis == Diagnosis::cause || diagnosis == Diagnosis::full;
  oracle::Explanation result = oracle::explain(problem.program, problem.inputs, problem.outputs,
                                               problem.options, {diagnoses, problem.excerpts});
  std::optional<NoiseEvidence> evidence;
  if (result.verdict == Verdict::rejected) {
    result.details.set("rejected_by", "regions");
    if (!problem.regions_only) {
      add_line(
          result.text, "basis",
          "rejected by the regions, which prove that no kernel under the reference stores this");
    }
  } else if (!problem.regions_only) {
    evidence.emplace(problem.program, problem.inputs, *problem.options.profile, result.by_output);
    Ruling ruling = evidence->rule(problem.outputs);
    for (std::size_t output = 0; output < problem.excerpts.size(); ++output) {
      Shape& index = ruling.scores[output].worst.index;
      const Shape& shape = problem.program.outputs[output].shape;
      index = index.empty() ? index : problem.excerpts[output].index_of(position_in(shape, index));
    }
    add_ruling(result, problem.program, *evidence, ruling);
  }
  add_resolution(result, problem.program);
  if (diagnosis == Diagnosis::full ||
      (diagnosis == Diagnosis::of_pass && result.verdict != Verdict::rejected)) {
    add_comparison(result, problem, evidence);
  }
  return result;
}

}  // namespace

// The line that lists the assumptions stays the last.
void add_line(std::string& text, std::string_view label, std::string_view line) {
  const std::size_t assumes = text.rfind("\nassumes ");
  text.insert(assumes == std::string::npos ? text.size() : assumes + 1,
              fmt::format("{:<9}{}\n", label, line));
}

bool regions_admit(const Problem& problem) {
  const oracle::Steps steps = oracle::lower(problem.program, problem.options);
  const oracle::Data data{oracle::ordered_inputs(problem.program, problem.inputs),
                          oracle::ordered_outputs(problem.program, problem.outputs)};
  const oracle::Evaluation evaluation(steps, data);
  return survey(steps, data, evaluation, oracle::Until::first_miss).verdict() != Verdict::rejected;
}

Problem as_judged(const Problem& problem) {
  return problem.sample ? sampled(problem, *problem.sample) : problem;
}

oracle::Explanation report_on(const Problem& problem, Diagnosis diagnosis) {
  if (!problem.sample) {
    return report_on_all(problem, diagnosis);
  }
  const Problem sample = as_judged(problem);
  oracle::Explanation result = report_on_all(sample, diagnosis);
  add_extent(result, problem, sample);
  return result;
}

}  // namespace numoracle::check
