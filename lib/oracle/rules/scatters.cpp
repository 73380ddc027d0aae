// Bounds the steps that send values to the places of a row that their indices name.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "oracle/rules/rows.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

// Any one of the values that reach a place may stay there. Its own stays only if none does.
class OverwrittenPlace {
 public:
  OverwrittenPlace(Origin origin, Interval own) : origin_(origin), own_(own) {}

  void receive(Interval value, bool surely) {
    received_ = received_ ? one_of(origin_, *received_, value) : value;
    is_overwritten_ = is_overwritten_ || surely;
  }

  Interval bound() const {
    if (!received_) {
      return own_;
    }
    return is_overwritten_ ? *received_ : one_of(origin_, own_, *received_);
  }

 private:
  Origin origin_;
  Interval own_;
  std::optional<Interval> received_;
  bool is_overwritten_ = false;
};

// A place holds the sum, in any order, of its own value and those that reach it.
class SummedPlace {
 public:
  SummedPlace(Origin origin, Interval own)
      : origin_(origin),
        totals_(RowTotals::of(own)),
        extremes_(RowExtremes{}.merged(origin, RowExtremes::of(own))) {}

  // A value that may go elsewhere is a term that may be zero.
  void receive(Interval value, bool surely) {
    const Interval term = surely ? value : one_of(origin_, value, {});
    totals_ = totals_.merged(RowTotals::of(term));
    extremes_ = extremes_.merged(origin_, RowExtremes::of(term));
  }

  Interval bound(const SumRule& rule) const {
    return rule(origin_, totals_, extremes_.result(origin_, rule.accumulator),
                rule.worst_error(totals_));
  }

 private:
  Origin origin_;
  RowTotals totals_;
  RowExtremes extremes_;
};

// Returns the loss of the whole row if an index may be outside it, since a kernel could then write
// anywhere.
template <typename Place>
std::optional<Interval> send(Origin origin, const Bounds& values, const Bounds& indices,
                             std::vector<Place>& places) {
  for (std::size_t k = 0; k < indices.size(); ++k) {
    const Interval index = indices[k];
    if (!(index.lo > -1 && index.hi < static_cast<double>(places.size()))) {
      return is_uncertified(index) ? index : origin.lost(Loss::index);
    }
    const auto first = static_cast<std::size_t>(std::ceil(index.lo));
    const auto last = static_cast<std::size_t>(index.hi);
    for (std::size_t place = first; place <= last; ++place) {
      places[place].receive(values[k], first == last);
    }
  }
  return std::nullopt;
}

// The operands are the base, the values and the indices.
template <typename Place, typename... Settings>
Bounds scattered_rows(const Call& call, const Settings&... settings) {
  const std::size_t length = call.step.row;
  const std::size_t count = call.operands[1].size() / (call.size / length);
  std::vector<Place> places;
  std::optional<Interval> loss;
  return each_element(call.size, [&](std::size_t i) {
    if (i % length == 0) {
      places.clear();
      for (std::size_t k = 0; k < length; ++k) {
        places.emplace_back(call.origin(), call.operands[0][i + k]);
      }
      const std::size_t start = i / length * count;
      loss = send(call.origin(), call.operands[1].slice(start, count),
                  call.operands[2].slice(start, count), places);
    }
    return loss ? *loss : places[i % length].bound(settings...);
  });
}

Bounds bound_scatter(const Call& call) {
  return scattered_rows<OverwrittenPlace>(call);
}

Bounds bound_scatter_add(const Call& call) {
  return scattered_rows<SummedPlace>(call, sum_rule_of(call));
}

}  // namespace

const Rule scatter{bound_scatter};
const Rule scatter_add{.bound = bound_scatter_add, .accumulates = true};

}  // namespace numoracle::oracle::rules
