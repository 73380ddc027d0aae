#include "check/standard.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::check {
namespace {

bool has_option(const Request& request, const std::string& name) {
  return std::ranges::count(request.reference.declarations(), name, &reference::Declaration::name) >
         0;
}

// Gives the shape of the first input, or no axes if that is missing.
Shape first_shape(const Request& request) {
  const auto first = request.tensors.find(request.reference.declarations().front().name);
  return first == request.tensors.end() ? Shape{} : first->second.shape;
}

// The axis and all that follow it become one row, in which `inner` lines are interleaved.
void translate_dim(Request& request, const std::string& key) {
  const std::string text = request.settings.extract(key).mapped();
  const Shape shape = first_shape(request);
  const auto rank = static_cast<double>(shape.size());
  const double dim = reference::evaluate_scalar(text, {});
  if (dim != std::floor(dim) || dim < -rank || dim >= rank) {
    throw InputError("{}={}: there is no such axis in the shape {}", key, text, to_string(shape));
  }
  const auto axis = shape.begin() + static_cast<std::ptrdiff_t>(dim < 0 ? dim + rank : dim);
  const std::int64_t inner = element_count({axis + 1, shape.end()});
  Shape rows(shape.begin(), axis);
  rows.push_back(*axis * inner);
  request.settings["inner"] = std::to_string(inner);
  for (auto& [name, tensor] : request.tensors) {
    if (tensor.shape == shape) {
      request.seen_as[name] = rows;
    } else if (element_count(tensor.shape) > 1) {
      throw InputError("{}: '{}' must have shape {}, but this has {}", tensor.origin, name,
                       to_string(shape), to_string(tensor.shape));
    }
  }
}

void translate_reduction(Request& request, std::vector<std::string>& notes) {
  const Shape shape = first_shape(request);
  const auto loss = request.tensors.find("loss");
  const bool is_one_of_many = loss != request.tensors.end() && !shape.empty() &&
                              element_count(loss->second.shape) == 1 &&
                              element_count(shape) > shape.back();
  if (is_one_of_many && !request.tensors.contains("reduction") &&
      request.settings.try_emplace("reduction", "mean").second) {
    notes.emplace_back("the loss is one number, so it is read as reduction=mean");
  }
  const auto setting = request.settings.find("reduction");
  if (setting == request.settings.end()) {
    return;
  }
  // A word's place here is the number that the references take.
  std::vector<std::string> words{"none", "mean", "sum"};
  if (has_option(request, "batch")) {
    words.emplace_back("batchmean");
  }
  std::string& value = setting->second;
  if (value == "batchmean" && shape.size() > 2) {
    request.settings.try_emplace("batch", std::to_string(shape.front()));
  }
  for (std::size_t number = 0; number < words.size(); ++number) {
    const std::string digit = std::to_string(number);
    if (value == words[number] || value == digit || value == digit + ".0") {
      value = digit;
      return;
    }
  }
  throw InputError("unknown reduction '{}'{}", value, suggestion(value, words));
}

}  // namespace

bool is_standard(const reference::Reference& reference) {
  return reference.file().starts_with("std:");
}

Request with_own_options(Request request, std::vector<std::string>& notes) {
  if (!is_standard(request.reference)) {
    return request;
  }
  for (const char* key : {"dim", "axis"}) {
    if (request.settings.contains(key) && has_option(request, "inner")) {
      translate_dim(request, key);
    }
  }
  if (has_option(request, "reduction")) {
    translate_reduction(request, notes);
  }
  return request;
}

}  // namespace numoracle::check
