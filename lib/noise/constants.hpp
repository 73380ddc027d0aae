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

// Values that agree in this many bits beyond a format's, a sixteenth of its step, round alike.
inline constexpr int near_key_bits = 4;

// A function errs alike at arguments that agree in this many leading bits.
inline constexpr int smooth_key_bits = 3;

// An online softmax whose rescales are contracted is taken to run in this many lanes, or in fewer
// if each then makes no more than this many steps.
inline constexpr int rescaling_lanes = 32;
inline constexpr int rescaling_steps = 256;

// Logits may be so large that such a kernel is wrong by any standard. Members lean this far at
// most.
inline constexpr double most_rescaling_drift = 1.0 / 128;

// A sum over a whole output is held to this many times the root of its own squares. For
// independent, symmetric terms that alone bounds a false alarm by 1.3e-9.
inline constexpr double gain_deviations = 6.5;

// A kernel's value may lie this many spreads from the exact one. If a rounding boundary or a
// comparison is that near, the kernel may come down on either side.
inline constexpr double reach_in_spreads = 24;

// The test stands in for missing regions only if it would find an error of this size.
inline constexpr double sharp_resolution = 1.0 / 16;

}  // namespace numoracle::noise
