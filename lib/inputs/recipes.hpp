// The kinds of recipe: what an input means, and so how it is drawn.
#pragma once

#include <cstdint>

#include "inputs/draft.hpp"
#include "inputs/inputs.hpp"

namespace numoracle::inputs {

// What a recipe draws on.
struct Drawing {
  const Recipe& recipe;
  const Group& group;
  const Tensors& made;  // The inputs that are ready.
  std::uint64_t seed;   // The same for every input of the case.
  Numbers numbers;      // The recipe's parameters.
};

enum class Shift { none, values, logits };

struct RecipeKind {
  std::string name;
  void (*draw)(TensorDraft&, const Drawing&);
  std::vector<NumberOption> parameters;
  Shift shift = Shift::none;
  std::vector<std::string> required;  // Keys that must be written.
  std::vector<std::string> switches;  // Keys that are true or false.
};

// Fails at `name` if there is no such kind.
const RecipeKind& recipe_kind(const json::Value& name);

}  // namespace numoracle::inputs
