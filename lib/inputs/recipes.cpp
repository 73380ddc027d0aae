#include "inputs/recipes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <utility>

#include "inputs/captured.hpp"
#include "inputs/groups.hpp"
#include "support/text.hpp"

namespace numoracle::inputs {
namespace {

constexpr double unset = std::numeric_limits<double>::quiet_NaN();
constexpr double largest_whole = 0x1p53;

bool is_on(const Drawing& drawing, std::string_view key) {
  const json::Value* written = drawing.recipe.options.find(key);
  return written != nullptr && written->boolean();
}

void draw_activation(TensorDraft& draft, const Drawing& drawing) {
  draw_shifted(draft, drawing.group, {false, drawing.summed_axis, drawing.seed});
  rescale(draft, drawing.numbers);
}

void draw_logits(TensorDraft& draft, const Drawing& drawing) {
  draw_shifted(draft, drawing.group, {true, drawing.summed_axis, drawing.seed});
  rescale(draft, drawing.numbers);
}

void draw_log_probabilities(TensorDraft& draft, const Drawing& drawing) {
  draw_logits(draft, drawing);
  for (std::size_t row = 0; row < draft.rows(); ++row) {
    const std::span<double> values = draft.row(row);
    const double peak = *std::ranges::max_element(values);
    double total = 0;
    for (const double value : values) {
      total += portable::exp(value - peak);
    }
    const double log_total = portable::log(total);
    for (double& value : values) {
      value = (value - peak) - log_total;
    }
  }
}

void draw_probabilities(TensorDraft& draft, const Drawing& drawing) {
  draw_log_probabilities(draft, drawing);
  for (double& value : draft.values) {
    value = portable::exp(value);
  }
}

void draw_normal(TensorDraft& draft, const Drawing& drawing) {
  draw_shifted(draft, Group{}, {});
  rescale(draft, drawing.numbers);
}

void draw_uniform(TensorDraft& draft, const Drawing& drawing) {
  for (double& value : draft.values) {
    value = draft.random.uniform(drawing.numbers.at("low"), drawing.numbers.at("high"));
  }
}

void draw_positive(TensorDraft& draft, const Drawing& drawing) {
  for (double& value : draft.values) {
    value = draft.random.log_uniform(drawing.numbers.at("low"), drawing.numbers.at("high"));
  }
}

void draw_constant(TensorDraft& draft, const Drawing& drawing) {
  std::ranges::fill(draft.values, drawing.numbers.at("value"));
}

void draw_list(TensorDraft& draft, const Drawing& drawing) {
  const json::Array& values = drawing.recipe.options.at("values").array();
  for (std::size_t i = 0; i < draft.values.size(); ++i) {
    draft.values[i] = values[i % values.size()].number();
  }
}

// Sentinels are evenly spaced from a random start, so that even a short tensor holds some, and not
// only them.
void place_sentinels(TensorDraft& draft, const Drawing& drawing) {
  const double sentinel = drawing.numbers.at("sentinel");
  if (std::isnan(sentinel)) {
    return;
  }
  double owed = draft.random.uniform();
  for (double& value : draft.values) {
    owed += drawing.numbers.at("share");
    if (owed >= 1) {
      value = sentinel;
      owed -= 1;
    }
  }
}

// This is Floyd's sampling, followed by a shuffle.
void draw_distinct(std::span<double> values, std::uint64_t range, portable::Random& random) {
  std::set<std::uint64_t> taken;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t last = range - values.size() + i;
    const std::uint64_t choice = random.below(last + 1);
    const std::uint64_t pick = taken.contains(choice) ? last : choice;
    taken.insert(pick);
    values[i] = static_cast<double>(pick);
    std::swap(values[i], values[random.below(i + 1)]);
  }
}

void draw_index(TensorDraft& draft, const Drawing& drawing) {
  const double from = std::ceil(drawing.numbers.at("from"));
  const double below = std::ceil(drawing.numbers.at("below"));
  const double needed = is_on(drawing, "distinct") ? static_cast<double>(draft.values.size()) : 1;
  if (below - from < needed) {
    drawing.recipe.options.fail(fmt::format("'{}' needs {} different values, from {} and below {}",
                                            drawing.recipe.input, needed, from, below));
  }
  if (from < info(draft.format).lowest || below - 1 > info(draft.format).max) {
    drawing.recipe.options.fail(fmt::format("'{}' is {}, which cannot hold {} to {}",
                                            drawing.recipe.input, name_of(draft.format), from,
                                            below - 1));
  }
  const auto range = static_cast<std::uint64_t>(below - from);
  if (is_on(drawing, "distinct")) {
    draw_distinct(draft.values, range, draft.random);
  } else {
    for (double& value : draft.values) {
      value = static_cast<double>(draft.random.below(range));
    }
  }
  rescale(draft, {{"mean", from}, {"scale", 1}});
  for (std::size_t row = 0; is_on(drawing, "sorted") && row < draft.rows(); ++row) {
    std::ranges::sort(draft.row(row));
  }
  place_sentinels(draft, drawing);
}

void draw_offsets(TensorDraft& draft, const Drawing& drawing) {
  const auto total = static_cast<std::uint64_t>(drawing.numbers.at("total"));
  for (double& value : draft.values) {
    value = static_cast<double>(draft.random.below(total + 1));
  }
  for (std::size_t row = 0; row < draft.rows(); ++row) {
    draft.row(row).front() = 0;
    draft.row(row).back() = static_cast<double>(total);
    std::ranges::sort(draft.row(row));
  }
}

// Every other row names its largest logit, as for a model that is right; the rest name any logit
// that is not masked.
void draw_label(TensorDraft& draft, const Drawing& drawing) {
  const json::Value& source = drawing.recipe.options.at("of");
  const Tensor& logits = drawing.made.at(source.string());
  const std::size_t classes = logits.shape().empty() ? 1 : logits.shape().back();
  if (classes == 0 || std::cmp_not_equal(logits.size(), draft.values.size() * classes)) {
    source.fail(fmt::format("'{}' is {}, which is not one label for each row of {}",
                            drawing.recipe.input, to_string(draft.shape),
                            to_string(logits.shape())));
  }
  std::vector<double> row(classes);
  for (std::size_t i = 0; i < draft.values.size(); ++i) {
    logits.read(static_cast<std::int64_t>(i * classes), row);
    std::size_t label = std::ranges::max_element(row) - row.begin();
    const std::size_t other = draft.random.below(classes);
    if (i % 2 == 1 && std::isfinite(row[other])) {
      label = other;
    }
    draft.values[i] = static_cast<double>(label);
  }
  place_sentinels(draft, drawing);
}

// Gives the angles of a rotary embedding, in turns. They depend on the case's seed alone, so that
// the sines and the cosines belong together.
void draw_turns(TensorDraft& draft, const Drawing& drawing) {
  const bool repeated = is_on(drawing, "repeated");
  const bool interleaved = is_on(drawing, "interleaved");
  const std::size_t pairs = repeated || interleaved ? (draft.width + 1) / 2 : draft.width;
  const double log_base = portable::log(drawing.numbers.at("base"));
  const auto positions = static_cast<std::uint64_t>(drawing.numbers.at("positions"));
  portable::Random random(drawing.seed);
  for (std::size_t row = 0; row < draft.rows(); ++row) {
    const auto position = static_cast<double>(random.below(positions));
    for (std::size_t i = 0; i < draft.width; ++i) {
      const std::size_t pair = interleaved ? i / 2 : i % pairs;
      const double frequency = portable::exp(-log_base * pair / pairs);
      draft.row(row)[i] = position * frequency / (2 * std::numbers::pi);
    }
  }
}

void draw_sin(TensorDraft& draft, const Drawing& drawing) {
  draw_turns(draft, drawing);
  std::ranges::transform(draft.values, draft.values.begin(), portable::sin_of_turns);
}

void draw_cos(TensorDraft& draft, const Drawing& drawing) {
  draw_turns(draft, drawing);
  std::ranges::transform(draft.values, draft.values.begin(), portable::cos_of_turns);
}

void draw_mask(TensorDraft& draft, const Drawing& drawing) {
  const bool causal = is_on(drawing, "causal");
  const double share = drawing.numbers.at("share");
  const std::size_t height = draft.shape.size() < 2 ? 1 : draft.shape[draft.shape.size() - 2];
  for (std::size_t row = 0; row < draft.rows(); ++row) {
    // A causal mask's diagonal ends in the last row's last column.
    const std::size_t hidden = causal ? std::min(height - 1 - row % height, draft.width - 1) : 0;
    const std::size_t visible = draft.width - hidden;
    for (std::size_t i = 0; i < visible; ++i) {
      draft.row(row)[i] = causal || !draft.random.chance(share) ? 1 : 0;
    }
    draft.row(row)[draft.random.below(visible)] = 1;
  }
}

void draw_additive_mask(TensorDraft& draft, const Drawing& drawing) {
  draw_mask(draft, drawing);
  for (double& value : draft.values) {
    value = value == 1 ? 0 : -infinity;
  }
}

void draw_file(TensorDraft& draft, const Drawing& drawing) {
  const StoredTensor& tensor = drawing.recipe.captured.at(drawing.recipe.input);
  if (!covers(tensor, draft.format, draft.shape)) {
    drawing.recipe.options.fail(fmt::format("the file's tensor is {}, and '{}' needs at least {}",
                                            to_string(tensor.shape), drawing.recipe.input,
                                            to_string(draft.shape)));
  }
  copy_corner(tensor, draft);
}

const std::vector<RecipeKind>& recipe_kinds() {
  static const std::vector<NumberOption> standard = {{"mean", 0}, {"scale", 1, 0}};
  static const std::vector<NumberOption> rotary = {{"base", 10000, 1},
                                                   {"positions", 4096, 1, largest_whole}};
  static const NumberOption sentinel = {"sentinel", unset};
  static const NumberOption share = {"share", 0.25, 0, 1};
  static const std::vector<RecipeKind> kinds = {
      {"activation", draw_activation, standard, Shift::values},
      {"logits", draw_logits, standard, Shift::logits},
      {"probabilities", draw_probabilities, standard, Shift::logits},
      {"log_probabilities", draw_log_probabilities, standard, Shift::logits},
      {"normal", draw_normal, standard},
      {"weight", draw_normal, {{"mean", 1}, {"scale", 0.2, 0}}},
      {"bias", draw_normal, {{"mean", 0}, {"scale", 0.2, 0}}},
      {"uniform", draw_uniform, {{"low", 0}, {"high", 1}}},
      {"positive", draw_positive, {{"low", 0.25, 1e-300}, {"high", 4, 1e-300}}},
      {"constant", draw_constant, {{"value", 0}}, Shift::none, {"value"}},
      {"list", draw_list, {}, Shift::none, {"values"}},
      {"index",
       draw_index,
       {{"from", 0, -largest_whole, largest_whole},
        {"below", 0, -largest_whole, largest_whole},
        sentinel,
        share},
       Shift::none,
       {"below"},
       {"distinct", "sorted"}},
      {"offsets", draw_offsets, {{"total", 0, 0, largest_whole}}, Shift::none, {"total"}},
      {"label", draw_label, {sentinel, share}, Shift::none, {"of"}},
      {"sin", draw_sin, rotary, Shift::none, {}, {"repeated", "interleaved"}},
      {"cos", draw_cos, rotary, Shift::none, {}, {"repeated", "interleaved"}},
      {"mask", draw_mask, {share}, Shift::none, {}, {"causal"}},
      {"additive_mask", draw_additive_mask, {share}, Shift::none, {}, {"causal"}},
      {"file", draw_file, {}, Shift::none, {"file"}},
  };
  return kinds;
}

std::vector<std::string> tensor_inputs(const reference::Reference& reference) {
  std::vector<std::string> names;
  for (const reference::Declaration& declaration : reference.declarations()) {
    if (!declaration.is_output && !declaration.is_scalar) {
      names.push_back(declaration.name);
    }
  }
  return names;
}

void check_is_input(const std::string& name, const json::Value& place,
                    const std::vector<std::string>& inputs) {
  if (std::ranges::find(inputs, name) == inputs.end()) {
    place.fail(fmt::format("the reference declares no tensor input '{}'{}", name,
                           suggestion(name, inputs)));
  }
}

void check_options(const json::Value& options, const RecipeKind& kind) {
  std::vector<std::string> keys = {"kind", "expression"};
  keys.insert(keys.end(), kind.required.begin(), kind.required.end());
  keys.insert(keys.end(), kind.switches.begin(), kind.switches.end());
  for (const NumberOption& parameter : kind.parameters) {
    keys.push_back(parameter.name);
    const json::Value* written = options.find(parameter.name);
    if (written != nullptr && !written->is_string()) {
      parameter.checked(written->number(), *written);
    }
  }
  options.allow_keys(keys);
  for (const std::string& key : kind.required) {
    options.at(key);
  }
  if (const json::Value* values = options.find("values"); values && values->array().empty()) {
    values->fail("'values' needs at least one number");
  }
}

// Reads the short forms: a kind's name, one number, and a list of numbers.
json::Value spelled_out(const json::Value& written) {
  if (written.is_string()) {
    return json::Object{{"kind", written}};
  }
  if (written.is_number()) {
    return json::Object{{"kind", "constant"}, {"value", written}};
  }
  if (written.is_array()) {
    return json::Object{{"kind", "list"}, {"values", written}};
  }
  if (!written.is_object()) {
    written.fail("a recipe is a kind's name, a number, a list of numbers or an object");
  }
  return written;
}

Recipe read_recipe(const std::string& input, const json::Value& written, const FileReader& read) {
  const json::Value options = spelled_out(written);
  const json::Value* named = options.find("kind");
  const char* implied = options.find("file") ? "file" : "activation";
  const RecipeKind& kind = recipe_kind(named ? *named : json::Value(implied));
  if (written.is_string() && !kind.required.empty()) {
    written.fail(fmt::format(R"(this kind needs more: write {{"kind": "{}", "{}": ...}})",
                             kind.name, kind.required.front()));
  }
  check_options(options, kind);
  Recipe recipe{input, kind.name, options};
  if (const json::Value* file = options.find("file")) {
    recipe.captured[input] = read_one_tensor(*file, input, read);
  }
  return recipe;
}

}  // namespace

std::optional<Leeway> leeway_of(const Recipe& recipe, const Numbers& numbers) {
  const auto draw = recipe_kind(recipe.kind).draw;
  if (draw == draw_uniform || draw == draw_positive) {
    return Leeway{numbers.at("low"), numbers.at("high"), draw == draw_positive};
  }
  return draw == draw_activation || draw == draw_normal ? std::optional(Leeway{}) : std::nullopt;
}

const RecipeKind& recipe_kind(const json::Value& name) {
  std::vector<std::string> names;
  for (const RecipeKind& kind : recipe_kinds()) {
    if (kind.name == name.string()) {
      return kind;
    }
    names.push_back(kind.name);
  }
  name.fail(
      fmt::format("unknown kind of input '{}'{}", name.string(), suggestion(name.string(), names)));
}

Recipes read_recipes(const json::Value& entry, const reference::Reference& reference,
                     const FileReader& read) {
  Recipes recipes{{}, reference};
  if (entry.is_null()) {
    return recipes;
  }
  const std::vector<std::string> inputs = tensor_inputs(reference);
  for (const auto& [input, written] : entry.object()) {
    check_is_input(input, written, inputs);
    recipes.written.push_back(read_recipe(input, written, read));
    if (const json::Value* source = recipes.written.back().options.find("of")) {
      check_is_input(source->string(), *source, inputs);
    }
  }
  return recipes;
}

}  // namespace numoracle::inputs
