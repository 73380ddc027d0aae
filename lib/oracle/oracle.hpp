// The oracle finds, for each element, the region of stored values that a conforming kernel can
// produce.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "evaluate/judge.hpp"
#include "ir/program.hpp"
#include "oracle/profile.hpp"
#include "support/json.hpp"

namespace numoracle::oracle {

enum class Mode { fixed_input, statistical };

struct Options {
  Mode mode = Mode::fixed_input;
  std::shared_ptr<const Profile> profile = default_profile();
  // Turning off either of these two shows what that part of the calculus adds. The result stays
  // sound.
  bool rounding_interval = true;  // If false, a region is a symmetric bound around the centre.
  bool shared_errors = true;      // If false, errors never cancel, and there is no joint check.
};

// A weakness is a reason why a pass says little about one output.
struct Weakness {
  enum class Kind {
    wide,      // All of its regions, or some of them, admit errors that matter.
    all_nan,   // It must be NaN or infinite, or a mixture of those and zeros.
    all_zero,  // It must be zero everywhere.
  };

  Kind kind = Kind::wide;
  std::string output;
  std::string text;  // This is the warning, which names the output.
};

// Power measures how much the regions of one input can tell.
struct Power {
  std::int64_t elements = 0;
  std::int64_t uncertified = 0;
  std::int64_t single_valued = 0;
  double median_width = 0;  // This counts steps of the output format.
  bool zeros_pass = false;
  std::vector<Weakness> weaknesses;  // There is at most one for each output.
  // Exact values that are scaled by 1 + this, or by 1 - this, are rejected. It is infinite if no
  // such error is known.
  double resolution = std::numeric_limits<double>::infinity();
};

// Gives the largest resolution among outputs. One that must be all zeros has no scale to get wrong.
double coarsest_resolution(const std::vector<Power>& by_output);

struct Prepared {
  Judge judge;
  Power power;
  std::vector<Power> by_output;
};

// `inputs` holds the tensor inputs; scalars are in the program.
Prepared prepare(const ir::Program& program, const Tensors& inputs, const Options& options);

// A sample is one stored value beside its region.
struct Sample {
  std::string output;
  Shape index;
  double value = 0;
  double low = 0;
  double high = 0;
};

struct Explanation {
  Verdict verdict = Verdict::accepted;
  std::string text;             // This is for people. Its first line gives the verdict.
  json::Value details;          // This says the same for programs.
  std::vector<Sample> samples;  // These are the worst element and its neighbours, at most 64.
  std::vector<Power> by_output;

  // Puts another verdict in `verdict`, `text` and `details`.
  void restate(Verdict other);
};

// Judges one set of outputs and says why, without holding every region at once.
Explanation explain(const ir::Program& program, const Tensors& inputs, const Tensors& outputs,
                    const Options& options);

}  // namespace numoracle::oracle
