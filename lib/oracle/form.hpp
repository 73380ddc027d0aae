// Linear forms let two uses of one error cancel where intervals would add them up.
#pragma once

#include <vector>

#include "oracle/steps.hpp"

namespace numoracle::oracle {

// A term is coefficient·ε, where ε in [-1, 1] is the error of one element of the step `source`.
// Each run of `span` elements reads the same ε.
struct FormTerm {
  StepId source = 0;
  std::int64_t span = 1;
  bool is_shared = false;  // If true, shared(v) made the term, and it survives a broadcast.
  Doubles coefficient;
};

// A form says that each element is centre + Σ terms ± noise ± rest.
struct Form {
  Doubles centre;
  Doubles rest;
  std::vector<FormTerm> terms;
  // These are roundings of mean zero, independent along a row. Only statistical mode has them.
  Doubles noise;
  StepId first_noise = 0;  // This is the earliest step that made any of the noise.
};

// Returns the value's own form, or else one that says no more than its intervals.
Form form_of(const Bounds& value);

// Returns the most by which an element differs from its centre.
Doubles total_radius(const Form& form);

// Returns the same values, with the noise and the unshared terms counted in `rest`.
Form shared_part(const Form& form);

// Returns slope·(x - centre of x), element by element, around a centre that the caller sets.
Form scaled(const Form& x, const Doubles& slope);

// Returns the sum of two forms' errors, around a centre that the caller sets.
Form joined(Form a, const Form& b);

Doubles sum_of(const Doubles& a, const Doubles& b);

// Adds a step's own rounding: as noise where that may concentrate, and otherwise to `rest`.
void add_rounding(const Call& call, Form& form, const Doubles& error);

// Moves all but the latest few shared errors to `rest`, which loses only their cancellation. Each
// term costs a pass at every later step, so a chain of shared values would take quadratic time.
void forget_early_shared_errors(Form& form);

// Gives `value` its form, and narrows its intervals to what the form allows.
void attach_form(const Call& call, Bounds& value);

// Counts, for each number, how many of them equal it. A count may be too high, but never too low.
std::vector<std::uint32_t> repeats(std::span<const double> numbers);

}  // namespace numoracle::oracle
