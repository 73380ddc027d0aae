#include "oracle/form.hpp"

#include <algorithm>
#include <bit>

#include "calculus/casts.hpp"

namespace numoracle::oracle {
namespace {

Doubles plus_magnitude(const Doubles& total, const Doubles& more) {
  return map_numbers([](double a, double b) { return a + std::abs(b); }, total, more);
}

Doubles times(const Doubles& a, const Doubles& b) {
  return map_numbers([](double x, double y) { return x * y; }, a, b);
}

Doubles times_magnitude(const Doubles& a, const Doubles& b) {
  return map_numbers([](double x, double y) { return x * std::abs(y); }, a, b);
}

Doubles copy_of(const Doubles& array) {
  Doubles copy(array.size());
  std::ranges::copy(array.span(), copy.data());
  return copy;
}

// Where a form is not finite, or its unnamed part alone is wider than the interval, the interval
// says more and takes its place.
void replace_poor_elements(Form& form, const Bounds& value, const Doubles& reach) {
  const Doubles is_poor = map_numbers(
      [](double centre, double rest, double total, Interval x) {
        return both(rest <= radius(x), std::abs(centre) + total < infinity) ? 0.0 : 1.0;
      },
      form.centre, form.rest, reach, value);
  if (all_within({is_poor, is_poor}, 0)) {
    return;
  }
  const auto cleared = [&](const Doubles& array) {
    return map_numbers([](double poor, double kept) { return poor != 0 ? 0 : kept; }, is_poor,
                       array);
  };
  form.centre = map_numbers(
      [](double poor, double centre, Interval x) { return poor != 0 ? middle(x) : centre; },
      is_poor, form.centre, value);
  form.rest =
      map_numbers([](double poor, double rest, Interval x) { return poor != 0 ? radius(x) : rest; },
                  is_poor, form.rest, value);
  for (FormTerm& term : form.terms) {
    term.coefficient = cleared(term.coefficient);
  }
  if (!form.noise.empty()) {
    form.noise = cleared(form.noise);
  }
}

}  // namespace

Form form_of(const Bounds& value) {
  if (value.form) {
    return *value.form;
  }
  if (value.is_exact()) {
    return {value.lo, Doubles(value.size(), 0)};
  }
  const Bounds pairs =
      map_intervals([](Interval x) { return Interval{middle(x), radius(x)}; }, value);
  return {pairs.lo, pairs.hi};
}

Doubles total_radius(const Form& form) {
  Doubles total = form.noise.empty() ? form.rest : sum_of(form.rest, form.noise);
  for (const FormTerm& term : form.terms) {
    total = plus_magnitude(total, term.coefficient);
  }
  return total;
}

Form shared_part(const Form& form) {
  Form part{form.centre, form.noise.empty() ? form.rest : sum_of(form.rest, form.noise)};
  for (const FormTerm& term : form.terms) {
    if (term.is_shared) {
      part.terms.push_back(term);
    } else {
      part.rest = plus_magnitude(part.rest, term.coefficient);
    }
  }
  return part;
}

Form scaled(const Form& x, const Doubles& slope) {
  Form form = x;
  form.rest = times_magnitude(x.rest, slope);
  for (FormTerm& term : form.terms) {
    term.coefficient = times(term.coefficient, slope);
  }
  if (!x.noise.empty()) {
    form.noise = times_magnitude(x.noise, slope);
  }
  return form;
}

Form joined(Form a, const Form& b) {
  a.rest = sum_of(a.rest, b.rest);
  for (const FormTerm& term : b.terms) {
    const auto same = std::ranges::find_if(a.terms, [&](const FormTerm& other) {
      return other.source == term.source && other.span == term.span;
    });
    if (same == a.terms.end()) {
      a.terms.push_back(term);
    } else {
      same->coefficient = sum_of(same->coefficient, term.coefficient);
    }
  }
  if (!b.noise.empty()) {
    a.first_noise = a.noise.empty() ? b.first_noise : std::min(a.first_noise, b.first_noise);
    a.noise = a.noise.empty() ? b.noise : sum_of(a.noise, b.noise);
  }
  return a;
}

Doubles sum_of(const Doubles& a, const Doubles& b) {
  return map_numbers([](double x, double y) { return x + y; }, a, b);
}

// Equal values round alike, so only a value that is alone in its row has an error of its own.
void add_rounding(const Call& call, Form& form, const Doubles& error) {
  const auto row = static_cast<std::size_t>(call.step.noise_row);
  if (row == 0) {
    form.rest = sum_of(form.rest, error);
    return;
  }
  Form rounding{form.centre, copy_of(error), {}, Doubles(call.size, 0), call.id};
  for (std::size_t start = 0; start + row <= call.size; start += row) {
    const std::vector<std::uint32_t> counts = repeats(form.centre.span().subspan(start, row));
    for (std::size_t i = 0; i < row; ++i) {
      if (counts[i] == 1) {
        std::swap(rounding.rest[start + i], rounding.noise[start + i]);
      }
    }
  }
  form = joined(std::move(form), rounding);
}

void forget_early_shared_errors(Form& form) {
  constexpr std::ptrdiff_t most_shared_errors = 8;
  while (std::ranges::count_if(form.terms, &FormTerm::is_shared) > most_shared_errors) {
    const auto earliest = std::ranges::min_element(form.terms, {}, [](const FormTerm& term) {
      return std::pair(!term.is_shared, term.source);
    });
    form.rest = plus_magnitude(form.rest, earliest->coefficient);
    form.terms.erase(earliest);
  }
}

void attach_form(const Call& call, Bounds& value) {
  Form form = call.step.rule->linearise(call, value);
  forget_early_shared_errors(form);
  const Doubles reach = total_radius(form);
  replace_poor_elements(form, value, reach);
  // A comparison with NaN is false, which leaves the interval as it was.
  const bool finite = value.finite;
  value = map_intervals(
      [](Interval x, double centre, double total) {
        const double slack = total + own_error * std::abs(centre);
        const bool applies = is_finite(x);
        return Interval{both(applies, centre - slack > x.lo) ? centre - slack : x.lo,
                        both(applies, centre + slack < x.hi) ? centre + slack : x.hi};
      },
      value, form.centre, total_radius(form));
  value.finite = finite;
  if (call.step.names_error) {
    // One use may flush a subnormal and another not, so that much stays unnamed.
    const auto flushing = [limit = call.step.arithmetic.flush_below](Interval x) {
      return flush_error(x, limit);
    };
    form.terms.push_back(
        {call.id, 1, false, std::exchange(form.rest, map_numbers(flushing, value))});
  }
  value.form = std::make_shared<const Form>(std::move(form));
}

std::vector<std::uint32_t> repeats(std::span<const double> numbers) {
  const int table_bits = static_cast<int>(std::bit_width(numbers.size())) + 3;
  const auto slot = [table_bits](double number) {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const auto bits = std::bit_cast<std::uint64_t>(number + 0.0);
    return ((bits ^ (bits >> 32)) * golden_ratio) >> (64 - table_bits);
  };
  std::vector<std::uint32_t> table(std::size_t{1} << table_bits);
  for (const double number : numbers) {
    ++table[slot(number)];
  }
  std::vector<std::uint32_t> counts(numbers.size());
  std::ranges::transform(numbers, counts.begin(), [&](double x) { return table[slot(x)]; });
  return counts;
}

}  // namespace numoracle::oracle
