// Defines the kinds of recipe: what an input means, and so how it is drawn.
#pragma once

#include <cstdint>
#include <optional>

#include "inputs/draft.hpp"
#include "inputs/inputs.hpp"
#include "inputs/integers.hpp"

namespace numoracle::inputs {

// This is all that a recipe may draw on.
struct Drawing {
  const Recipe& recipe;
  const Group& group;
  const Tensors& made;             // These are the inputs that are ready.
  std::uint64_t seed;              // This is the same for every input of the case.
  Numbers numbers;                 // These are the recipe's parameters.
  std::optional<int> summed_axis;  // The reference's longest sum runs along this axis.
};

enum class Shift { none, values, logits };

struct RecipeKind {
  std::string name;
  void (*draw)(TensorDraft&, const Drawing&);
  std::vector<NumberOption> parameters;
  Shift shift = Shift::none;
  std::vector<std::string> required;  // These keys must be written.
  std::vector<std::string> switches;  // These keys are true or false.
};

// Says what the `integers` group may round the values of a recipe to. A table, a file, a mask or a
// distribution would lose its meaning, and so has no leeway.
std::optional<Leeway> leeway_of(const Recipe& recipe, const Numbers& numbers);

// Fails at `name` if there is no such kind.
const RecipeKind& recipe_kind(const json::Value& name);

}  // namespace numoracle::inputs
