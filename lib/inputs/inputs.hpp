// Seeded inputs for a reference, with the same bits on every machine.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "reference/reference.hpp"
#include "support/json.hpp"
#include "tensor/file.hpp"
#include "tensor/tensor.hpp"

namespace numoracle::inputs {

// The bytes of the file that a string in the config names.
using FileReader = std::function<std::string(const json::Value& path)>;

// Tensors from files, by input name.
using Captured = std::map<std::string, StoredTensor>;

// One way to shift a kernel's inputs.
struct Group {
  std::string name;  // As reports show it.
  std::string kind = "normal";
  std::map<std::string, double> parameters;  // Those that differ from the kind's defaults.
  Captured captured;
};

// How one input is made.
struct Recipe {
  std::string input;
  std::string kind;
  json::Value options = json::Object{};  // As written: numbers may depend on the dimensions.
  Captured captured;                     // For the kind `file`: the input's tensor.
};

// How the inputs of one kernel are made. One that is left out gets a recipe from its name, its
// format and the way the reference uses it.
struct Recipes {
  std::vector<Recipe> written;     // In written order.
  reference::Reference reference;  // The scope of their expressions.
};

// Every group that needs no set-up, `normal` first.
std::vector<Group> default_groups();

// An entry of "input_groups".
Group read_group(const json::Value& entry, const FileReader& read);

// A kernel's "inputs" object.
Recipes read_recipes(const json::Value& entry, const reference::Reference& reference,
                     const FileReader& read);

// Whether the group means anything for this kernel: `masked` needs an input that takes a mask, and
// tensors from a file must be large enough for the shape.
bool applies(const Group& group, const Recipes& recipes, const ir::Program& program);

// Every tensor input of the program.
Tensors make(const ir::Program& program, const reference::Bindings& bindings, const Group& group,
             const Recipes& recipes, std::uint64_t seed);

}  // namespace numoracle::inputs
