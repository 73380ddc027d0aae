// The rounding that edits call, compiled for the host and compared with the project's own.
#include <bit>
#include <cmath>
#include <cstdint>

#include "numeric/rounding.hpp"
#include "testing.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#define __device__
#define __float_as_uint(x) std::bit_cast<unsigned>(x)
#define __uint_as_float(x) std::bit_cast<float>(x)
// NOLINTEND(bugprone-reserved-identifier)

namespace device {
struct float2 {
  float x, y;
};
struct float4 {
  float x, y, z, w;
};

#include "mutators/prelude/helpers.cuh"
}  // namespace device

namespace numoracle {
namespace {

// Floats of every exponent that are exact or ties in some format, and those beside them.
template <class Helper>
int disagreements(Format format) {
  int count = 0;
  for (std::uint32_t top = 0; top < 1U << 20; top += 31) {
    for (const std::uint32_t bits : {top << 12, (top << 12) + 1, (top << 12) - 1}) {
      const auto x = std::bit_cast<float>(bits);
      const std::pair<float, Rounding> results[] = {{Helper::nearest(x), Rounding::nearest},
                                                    {Helper::toward_zero(x), Rounding::zero},
                                                    {Helper::up(x), Rounding::up},
                                                    {Helper::down(x), Rounding::down}};
      for (const auto& [result, rounding] : results) {
        // The conversion that follows an edit decides what an overflow becomes.
        const Conversion conversion{format, rounding, !info(format).has_infinity};
        const double stored = round_to(result, {format, Rounding::nearest, conversion.saturate});
        const double expected = round_to(x, conversion);
        const bool exact = !std::isfinite(result) || stored == result;
        count += (stored == expected && exact) || (std::isnan(x) && std::isnan(result)) ? 0 : 1;
      }
    }
  }
  return count;
}

TEST_CASE("the helpers round as the formats do, in every direction") {
  CHECK(disagreements<device::numoracle::tf32>(Format::tf32) == 0);
  CHECK(disagreements<device::numoracle::bf16>(Format::bf16) == 0);
  CHECK(disagreements<device::numoracle::f16>(Format::f16) == 0);
  CHECK(disagreements<device::numoracle::e4m3>(Format::e4m3) == 0);
  CHECK(disagreements<device::numoracle::e5m2>(Format::e5m2) == 0);
  CHECK(disagreements<device::numoracle::e2m1>(Format::e2m1) == 0);
}

}  // namespace
}  // namespace numoracle
