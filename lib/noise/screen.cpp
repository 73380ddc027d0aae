#include "noise/screen.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "noise/expectation.hpp"
#include "noise/sampling.hpp"

namespace numoracle::noise {
namespace {

constexpr std::size_t most_suspects = 4;

// A rejection takes an error several times the usual largest, so a smaller one is not followed up.
constexpr double suspicious_ratio = 2;

// A row is made of as many of the last axes as give it a typical value.
std::int64_t row_length_of(const Shape& shape) {
  std::int64_t length = 1;
  for (std::size_t axis = shape.size(); axis-- > 0 && length < 16;) {
    length *= shape[axis];
  }
  return length;
}

}  // namespace

Screen::Screen(const Ensemble& ensemble)
    : store_(ensemble.conversion()),
      exact_(ensemble.shape()),
      row_length_(row_length_of(ensemble.shape())) {
  for (const Box& slab : slabs_of(ensemble)) {
    const Array values = ensemble.exact_before_store(ensemble.footprint(slab));
    const Picks places = picks_of(slab, ensemble.shape());
    const std::int64_t run = std::ssize(slab.back());
    for (std::int64_t first = 0; first < values.size(); first += run) {
      std::copy_n(values.data() + first, run, exact_.data() + places.position_of(first));
    }
  }
  for (std::int64_t first = 0; first < exact_.size(); first += row_length_) {
    double squares = 0;
    for (const double value : exact_.part(first, first + row_length_)) {
      squares += finite_size(value) * finite_size(value);
    }
    typical_.push_back(std::sqrt(squares / static_cast<double>(row_length_)) +
                       smallest_normal(Format::f32));
  }
}

Screening Screen::run(const Tensor& stored, const Picks& sample) const {
  const Array shares(exact_.shape());
  std::vector<std::pair<double, std::int64_t>> worst(typical_.size());
  std::vector<char> is_finite(typical_.size(), 1);
  evaluate::in_parts(std::ssize(worst), row_length_, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t row = first; row < last; ++row) {
      const std::int64_t start = row * row_length_;
      stored.read(start, shares.part(start, start + row_length_));
      find_excesses(store_, exact_.data() + start, shares.part(start, start + row_length_));
      for (std::int64_t i = start; i < start + row_length_; ++i) {
        double& share = shares.data()[i];
        share = std::abs(share) / (std::abs(exact_.data()[i]) + typical_[row]);
        is_finite[row] = std::isfinite(share) ? is_finite[row] : char{0};
        worst[row] = share > worst[row].first ? std::pair(share, i) : worst[row];
      }
    }
  });
  const Array sampled = sample.from(shares);
  double usual = 0;
  for (const double share : sampled.part(0, sampled.size())) {
    usual = std::max(usual, share);
  }
  const std::size_t count = std::min(most_suspects, worst.size());
  std::ranges::partial_sort(worst, worst.begin() + static_cast<std::ptrdiff_t>(count),
                            std::greater());
  const bool all_finite = std::ranges::count(is_finite, 0) == 0;
  Screening result{.largest =
                       all_finite ? worst[0].first : std::numeric_limits<double>::infinity()};
  for (std::size_t i = 0; i < count && worst[i].first > suspicious_ratio * usual; ++i) {
    result.suspects.push_back(worst[i].second);
  }
  return result;
}

}  // namespace numoracle::noise
