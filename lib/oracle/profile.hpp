// A device profile says how far a GPU's math library and tensor cores may stray from exact
// arithmetic.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.hpp"
#include "numeric/format.hpp"
#include "support/json.hpp"

namespace numoracle::oracle {

inline constexpr int profile_format = 1;

// This bounds |computed - f(x)|. It counts from the real value of f(x), so that a correctly rounded
// function has 0.5 ulp:
//
//   (ulp + ulp_per_unit·|x|)·ulp(f(x)) + relative·|f(x)| + absolute + absolute_per_unit·|x|
//
// ulp_per_unit stands for an error in the argument, so its ulp goes on shrinking with f(x) below
// the normal range.
struct FunctionError {
  double ulp = 0;
  double ulp_per_unit = 0;
  double relative = 0;
  double absolute = 0;
  double absolute_per_unit = 0;

  bool operator==(const FunctionError&) const = default;
};

// The key is the function's name in the reference language, or "divide" or "power".
using FunctionErrors = std::map<std::string, FunctionError, std::less<>>;

// This is the math library of one format. Fast math may also use any precise function.
struct Library {
  FunctionErrors precise;
  FunctionErrors fast;
};

// One instruction aligns `block` exact products and the accumulator to their largest exponent,
// truncates each to `fraction_bits`, adds them, and truncates the sum to `result_bits` significant
// bits.
struct TensorCore {
  int block = 0;
  int fraction_bits = 0;
  int result_bits = 0;

  bool operator==(const TensorCore&) const = default;
};

struct Profile {
  std::string name;
  std::string description;
  // This says whether f32 subnormals may become zero under `math fast`.
  bool fast_math_flushes = true;

  // f32 and f64 list every precise function. A 16-bit function may always be the f32 one, rounded,
  // so f16 and bf16 list only instructions of their own.
  std::map<Format, Library> libraries;

  // The key is the input format. A kernel may run on any one of the listed models.
  std::map<Format, std::vector<TensorCore>> tensor_cores;
};

// Returns the profile's own entry, or all zeros where it has none. Under fast math, each term is
// the larger of the precise and the fast one.
FunctionError listed_error(const Profile& profile, std::string_view function, Format format,
                           ir::Math math);

// The profiles in lib/oracle/profiles go by the names of their files. Any other name gives null.
std::shared_ptr<const Profile> built_in_profile(std::string_view name);
std::vector<std::string> built_in_profile_names();

// The default is "nvidia", which covers Ampere and later.
std::shared_ptr<const Profile> default_profile();

// What a document leaves out is as in the default profile.
std::shared_ptr<const Profile> read_profile(const json::Value& document);

// `name` is a built-in profile's name, or the path of a profile file.
std::shared_ptr<const Profile> load_profile(const std::string& name);

json::Value to_json(const Profile& profile);

}  // namespace numoracle::oracle
