#include "check/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "baseline/baseline.hpp"
#include "baseline/tolerances.hpp"
#include "check/evidence.hpp"
#include "support/text.hpp"

namespace numoracle::check {
namespace {

// An accepted output is compared with assert_close in full only if that takes this few operations.
constexpr double most_compared_work = 1 << 23;

// The line that lists the assumptions stays the last.
void add_line(std::string& text, std::string_view label, std::string_view line) {
  const std::size_t assumes = text.rfind("\nassumes ");
  text.insert(assumes == std::string::npos ? text.size() : assumes + 1,
              fmt::format("{:<9}{}\n", label, line));
}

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
  return text;
}

void add_noise_rejection(oracle::Explanation& result, const noise::NoiseScore& score) {
  const oracle::Sample& worst = score.worst;
  if (score.peak >= score.gain) {
    add_line(result.text, "worst",
             fmt::format("{}{} = {:.9g}, where the exact value is {:.9g} and noise explains {:.3g}",
                         worst.output, to_string(worst.index), worst.value,
                         (worst.low + worst.high) / 2, (worst.high - worst.low) / 2));
  } else {
    add_line(result.text, "pattern",
             fmt::format("no one error need be large, but those of {} lean {} zero", worst.output,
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

double work_of(const ir::Program& program) {
  double work = 0;
  for (const ir::Node& node : program.nodes) {
    const bool contracts = node.traits().category == ir::OpClass::contraction;
    const std::int64_t depth = contracts ? program.nodes[node.operands[0]].shape.back() : 0;
    work += static_cast<double>(element_count(node.shape)) * (1 + static_cast<double>(depth) / 16);
  }
  return work;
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

// Gives the evidence too, if the regions left anything for it to decide.
oracle::Explanation explained(const Problem& problem, std::optional<NoiseEvidence>& evidence) {
  oracle::Explanation result =
      oracle::explain(problem.program, problem.inputs, problem.outputs, problem.options);
  if (result.verdict == Verdict::rejected) {
    result.details.set("rejected_by", "regions");
    if (!problem.regions_only) {
      add_line(
          result.text, "basis",
          "rejected by the regions, which prove that no kernel under the reference stores this");
    }
  } else if (!problem.regions_only) {
    evidence.emplace(problem.program, problem.inputs, *problem.options.profile, result.by_output);
    add_ruling(result, problem.program, *evidence, evidence->rule(problem.outputs));
  }
  add_resolution(result, problem.program);
  return result;
}

}  // namespace

oracle::Explanation explain(const Problem& problem) {
  std::optional<NoiseEvidence> evidence;
  return explained(problem, evidence);
}

oracle::Explanation judge(const Problem& problem) {
  std::optional<NoiseEvidence> evidence;
  oracle::Explanation result = explained(problem, evidence);
  add_comparison(result, problem, evidence);
  for (const std::string& note : problem.notes) {
    add_line(result.text, "note", note);
  }
  result.details.set("notes", problem.notes);
  return result;
}

}  // namespace numoracle::check
