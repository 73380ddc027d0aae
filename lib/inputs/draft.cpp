#include "inputs/draft.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace numoracle::inputs {

double NumberOption::checked(double value, const json::Value& written) const {
  if (!(value >= lowest && value <= highest)) {
    written.fail(fmt::format("'{}' must be from {} to {}, not {}", name, lowest, highest, value));
  }
  return value;
}

TensorDraft::TensorDraft(Format its_format, Shape its_shape, std::uint64_t seed)
    : format(its_format),
      shape(std::move(its_shape)),
      width(shape.empty() ? 1 : shape.back()),
      values(element_count(shape)),
      random(seed) {}

Tensor TensorDraft::rounded() const {
  const FormatInfo& range = info(format);
  std::vector<double> clamped = values;
  for (double& value : clamped) {
    if (std::isfinite(value)) {
      value = std::clamp(value, range.lowest, range.max);
    }
  }
  return Tensor::from_values(format, shape, clamped);
}

void rescale(TensorDraft& draft, const Numbers& numbers) {
  const double mean = numbers.at("mean");
  const double scale = numbers.at("scale");
  for (double& value : draft.values) {
    if (std::isfinite(value)) {
      value = mean + scale * value;
    }
  }
}

}  // namespace numoracle::inputs
