#include "edit/departure.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace numoracle::edit {
namespace {

bool is_permitted(const ir::PlanFacts& plan, AddedRounding rounding) {
  const FormatInfo& rounded = info(rounding.format);
  const FormatInfo& working = info(plan.widest_precision);
  return rounded.precision >= working.precision && rounded.max >= working.max;
}

bool is_permitted(const ir::PlanFacts& plan, OmittedCast cast) {
  return std::ranges::count(plan.casts, cast.format) == 0;
}

// A literal may round to the working format or to f32, and the shorter literal rounds too.
bool is_permitted(const ir::PlanFacts& plan, ShortenedConstant constant) {
  return constant.relative_error <=
         2 * std::max(unit_roundoff(plan.widest_precision), unit_roundoff(Format::f32));
}

bool is_permitted(const ir::PlanFacts& plan, NudgedConstant constant) {
  return constant.relative_error <= unit_roundoff(plan.widest_precision);
}

bool is_permitted(const ir::PlanFacts& plan, FastFunction /*function*/) {
  return plan.any_fast_math;
}

json::Value written(AddedRounding rounding) {
  return json::Object{{"kind", "added_rounding"}, {"format", name_of(rounding.format)}};
}

json::Value written(OmittedCast cast) {
  return json::Object{{"kind", "omitted_cast"}, {"format", name_of(cast.format)}};
}

json::Value written(ShortenedConstant constant) {
  return json::Object{{"kind", "shortened_constant"}, {"error", constant.relative_error}};
}

json::Value written(NudgedConstant constant) {
  return json::Object{{"kind", "nudged_constant"}, {"error", constant.relative_error}};
}

json::Value written(FastFunction /*function*/) {
  return json::Object{{"kind", "fast_function"}};
}

Format format_from_json(const json::Value& name) {
  const std::optional<Format> format = parse_format(name.string());
  if (!format) {
    name.fail(fmt::format("unknown format '{}'", name.string()));
  }
  return *format;
}

}  // namespace

bool permits(const ir::PlanFacts& plan, const Departure& departure) {
  return std::visit([&](auto held) { return is_permitted(plan, held); }, departure);
}

json::Value to_json(const Departure& departure) {
  return std::visit([](auto held) { return written(held); }, departure);
}

Departure departure_from_json(const json::Value& value) {
  const std::string& kind = value.at("kind").string();
  if (kind == "added_rounding") {
    return AddedRounding{format_from_json(value.at("format"))};
  }
  if (kind == "omitted_cast") {
    return OmittedCast{format_from_json(value.at("format"))};
  }
  if (kind == "shortened_constant") {
    return ShortenedConstant{value.at("error").number()};
  }
  if (kind == "nudged_constant") {
    return NudgedConstant{value.at("error").number()};
  }
  if (kind != "fast_function") {
    value.at("kind").fail(fmt::format("unknown kind of departure '{}'", kind));
  }
  return FastFunction{};
}

}  // namespace numoracle::edit
