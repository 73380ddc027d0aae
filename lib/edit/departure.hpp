// How an edit departs from the kernel's arithmetic, and whether the reference permits that. An edit
// that the reference permits is no fault, and so no mutant, in any kernel language.
#pragma once

#include <variant>

#include "ir/plan_facts.hpp"
#include "numeric/format.hpp"
#include "support/json.hpp"

namespace numoracle::edit {

// The edit rounds a value to a format to which the kernel did not round it.
struct AddedRounding {
  Format format = Format::f32;
};

// The edit leaves out one of the kernel's conversions to a format.
struct OmittedCast {
  Format format = Format::f32;
};

// The edit writes a constant with fewer digits.
struct ShortenedConstant {
  double relative_error = 0;
};

// The edit multiplies a constant by a number near 1.
struct NudgedConstant {
  double relative_error = 0;
};

// The edit replaces a function by its fast approximation.
struct FastFunction {};

using Departure =
    std::variant<AddedRounding, OmittedCast, ShortenedConstant, NudgedConstant, FastFunction>;

// Whether the reference permits the departure wherever it is made. An operator cannot tell which
// line of the reference its site answers to, so the answer is for the whole reference.
bool permits(const ir::PlanFacts& plan, const Departure& departure);

json::Value to_json(const Departure& departure);
Departure departure_from_json(const json::Value& value);

}  // namespace numoracle::edit
