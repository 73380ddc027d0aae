// The constants of the noise test. They are empirical, unlike the terms of a region, and
// docs/noise.md says how each was chosen. Changing one calls for the measurements on that page.
#pragma once

namespace numoracle::noise {

// The reference is run this many times with made-up rounding errors. Each run is a member.
inline constexpr int member_count = 16;

// If a kernel's errors were just as large as the members', an output would fail with this chance.
inline constexpr double false_alarm_chance = 1e-6;

// An output of few elements is held to at least this many spreads. Errors with few sources are not
// normally distributed, and Student's t alone would set too low a limit.
inline constexpr double least_peak_limit = 13;

// A rounding to nearest errs by about this many units of roundoff, as a root mean square.
inline constexpr double rounding_share = 0.45;

// A bias is known far better than a random error, so it needs less of the margin that the limit
// gives to both. Members carry this share of it.
inline constexpr double bias_share = 0.35;

// Equal values mostly round alike, but a kernel may reach them by different routes. This share of
// an element's noise is its own, and so is this share of a value that is used in several places.
inline constexpr double own_share = 0.5;

// A sum over a whole output is held to this many times the root of its own squares. For
// independent, symmetric terms that alone bounds a false alarm by 1.3e-9.
inline constexpr double gain_deviations = 6.5;

// A kernel's value may lie this many spreads from the exact one. If a rounding boundary or a
// comparison is that near, the kernel may come down on either side.
inline constexpr double reach_in_spreads = 24;

}  // namespace numoracle::noise
