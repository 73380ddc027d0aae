#include "oracle/joint.hpp"

#include <algorithm>
#include <map>

#include "oracle/form.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle {
namespace {

// One sweep settles elements that read a single error. With several, each sweep narrows some more.
constexpr int most_sweeps = 4;

Interval scaled_interval(Interval x, double factor) {
  return factor > 0 ? Interval{x.lo * factor, x.hi * factor}
                    : Interval{x.hi * factor, x.lo * factor};
}

}  // namespace

JointCheck::JointCheck(const Steps& steps, const Tile& tile) {
  std::map<StepId, std::size_t> first_errors;
  for (const Regions& regions : tile) {
    if (!regions.unrounded.form) {
      continue;
    }
    const Form form = shared_part(*regions.unrounded.form);
    const Bounds& allowed = regions.allowed;
    std::vector<std::size_t> firsts;
    for (const FormTerm& term : form.terms) {
      const auto [entry, is_new] = first_errors.try_emplace(term.source, error_count_);
      error_count_ += is_new ? allowed.size() / term.span : 0;
      firsts.push_back(entry->second);
    }
    for (std::size_t i = 0; i < allowed.size(); ++i) {
      if (!(allowed.lo[i] < allowed.hi[i]) || !is_finite(regions.unrounded[i])) {
        continue;
      }
      const std::size_t first_link = links_.size();
      for (std::size_t t = 0; t < form.terms.size(); ++t) {
        const FormTerm& term = form.terms[t];
        if (term.coefficient[i] != 0) {
          links_.push_back(
              {firsts[t] + i / term.span, term.coefficient[i], steps.steps[term.source].node});
        }
      }
      if (links_.size() > first_link) {
        const double rest = form.rest[i] + own_error * magnitude(regions.unrounded[i]);
        elements_.push_back({allowed.first + static_cast<std::int64_t>(i), form.centre[i], rest,
                             first_link, links_.size()});
      }
    }
    // Without the rounding-interval check, a stored value may have come from either side.
    Conversion store = store_of(steps.program, regions.output);
    store.rounding = steps.options.rounding_interval ? store.rounding : Rounding::stochastic;
    runs_.push_back({regions.output, store, elements_.size()});
  }
}

std::vector<Interval> JointCheck::targets(const std::vector<Tensor>& outputs) const {
  std::vector<Interval> targets;
  targets.reserve(elements_.size());
  for (const Run& run : runs_) {
    const std::size_t first = targets.size();
    const Doubles stored(run.end_element - first);
    for (std::size_t i = 0; i < stored.size(); ++i) {
      stored[i] = outputs[run.output].at(elements_[first + i].position);
    }
    const Bounds sources = rules::preimages(stored, run.store);
    for (std::size_t i = 0; i < stored.size(); ++i) {
      const Element& element = elements_[first + i];
      targets.push_back({sources.lo[i] - element.centre - element.rest,
                         sources.hi[i] - element.centre + element.rest});
    }
  }
  return targets;
}

// Keeps of each error only the values with which the others can still reach the target. Returns
// the link whose error has none left, if any.
const JointCheck::Link* JointCheck::narrow(const Element& element, Interval target,
                                           std::vector<Interval>& errors) const {
  const std::span links(&links_[element.first_link], element.end_link - element.first_link);
  for (const Link& link : links) {
    Interval left = target;
    for (const Link& other : links) {
      if (&other != &link) {
        const Interval part = scaled_interval(errors[other.error], other.coefficient);
        left = {left.lo - part.hi, left.hi - part.lo};
      }
    }
    const Interval needed = scaled_interval(left, 1 / link.coefficient);
    Interval& error = errors[link.error];
    error = {larger(needed.lo, error.lo), smaller(needed.hi, error.hi)};
    if (error.lo > error.hi) {
      return &link;
    }
  }
  return nullptr;
}

std::optional<Conflict> JointCheck::find_conflict(const std::vector<Tensor>& outputs) const {
  const std::vector<Interval> needed = targets(outputs);
  std::vector<Interval> errors(error_count_, {-1, 1});
  const int sweeps = links_.size() > elements_.size() ? most_sweeps : 1;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    std::size_t i = 0;
    for (const Run& run : runs_) {
      for (; i < run.end_element; ++i) {
        if (const Link* link = narrow(elements_[i], needed[i], errors)) {
          return Conflict{run.output, elements_[i].position, link->shared};
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace numoracle::oracle
