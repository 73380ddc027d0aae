#include "check/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "support/error.hpp"

namespace numoracle::check {
namespace {

using reference::Declaration;

Shape without_unit_axes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// Takes [M] for [M, 1] and one number for [1, 1], where the other tensors settle every dimension.
// Tells whether every tensor then has its declared rank.
bool match_unit_axes(const reference::Reference& reference, const reference::Bindings& bindings,
                     TensorTypes& types) {
  TensorTypes of_right_rank = types;
  for (const Declaration& declaration : reference.declarations()) {
    const auto type = types.find(declaration.name);
    if (type != types.end() && type->second.shape.size() != declaration.rank) {
      of_right_rank.erase(declaration.name);
    }
  }
  if (of_right_rank.size() == types.size()) {
    return true;
  }
  ir::Program program;
  try {
    program = reference.bind(reference.infer(of_right_rank, bindings));
  } catch (const InputError&) {
    return false;  // The error about the shapes as they were given is the clearer one.
  }
  std::size_t matched = of_right_rank.size();
  for (const auto* ports : {&program.inputs, &program.outputs}) {
    for (const ir::Port& port : *ports) {
      const auto type = types.find(port.name);
      if (type != types.end() && !of_right_rank.contains(port.name) &&
          without_unit_axes(type->second.shape) == without_unit_axes(port.shape)) {
        type->second.shape = port.shape;
        ++matched;
      }
    }
  }
  return matched == types.size();
}

// These are the axes of a given tensor that stand for its first declared one, and the others.
struct Split {
  Shape leading;
  Shape trailing;
};

Split split_for(const Declaration& declaration, const Shape& shape) {
  const auto first_trailing = shape.end() - static_cast<std::ptrdiff_t>(declaration.rank - 1);
  return {{shape.begin(), first_trailing}, {first_trailing, shape.end()}};
}

// Tells whether NumPy would broadcast the one to the other by repeating all of it.
bool repeats_to(Shape part, const Shape& whole) {
  part.erase(part.begin(), std::ranges::find_if(part, [](auto extent) { return extent != 1; }));
  return part.size() < whole.size() && std::equal(part.rbegin(), part.rend(), whole.rbegin());
}

// Takes [B, S, N] or [N] for [M, N]. The first tensor of the group says what the leading axes are.
// The others may have the same ones or just their product, as a saved mean often does.
std::optional<std::string> fold_leading_axes(const std::vector<Declaration>& group,
                                             bool repeats_rows, TensorTypes& types) {
  const Declaration& first = group.front();
  const Split model = split_for(first, types.at(first.name).shape);
  const std::int64_t rows = element_count(model.leading);
  for (const Declaration& declaration : group) {
    reference::TensorType& type = types.at(declaration.name);
    const auto [leading, trailing] = split_for(declaration, type.shape);
    const bool is_alike = without_unit_axes(leading) == without_unit_axes(model.leading);
    const bool is_plain = declaration.leads_plainly && first.leads_plainly;
    if (!is_alike && is_plain && declaration.is_output && !trailing.empty() &&
        trailing == model.trailing && element_count(leading) == rows) {
      throw InputError("'{}' has the shape {}, but should have that of '{}', which is {}",
                       declaration.name, to_string(type.given), first.name,
                       to_string(types.at(first.name).given));
    }
    const bool is_flat = leading.size() == 1 || model.leading.size() == 1;
    const bool repeats =
        repeats_rows && is_plain && !declaration.is_output && repeats_to(leading, model.leading);
    if (is_alike || (is_flat && element_count(leading) == rows) || repeats) {
      type.shape = trailing;
      type.shape.insert(type.shape.begin(), rows);
    }
  }
  if (model.leading.size() < 2) {
    return std::nullopt;
  }
  return fmt::format("the leading axes {} count as one, {}", to_string(model.leading),
                     first.leading_dimension);
}

}  // namespace

std::vector<std::string> adapt_shapes(const reference::Reference& reference,
                                      const reference::Bindings& bindings, bool repeats_rows,
                                      TensorTypes& types) {
  if (TensorTypes matched = types; match_unit_axes(reference, bindings, matched)) {
    types = std::move(matched);
    return {};
  }
  std::map<std::string, std::vector<Declaration>> groups;
  for (const Declaration& declaration : reference.declarations()) {
    const auto type = types.find(declaration.name);
    if (type != types.end() && !declaration.leading_dimension.empty() &&
        type->second.shape.size() + 1 >= declaration.rank) {
      groups[declaration.leading_dimension].push_back(declaration);
    }
  }
  std::vector<std::string> notes;
  TensorTypes folded = types;
  for (const auto& [dimension, group] : groups) {
    if (std::optional<std::string> note = fold_leading_axes(group, repeats_rows, folded)) {
      notes.push_back(std::move(*note));
    }
  }
  // Extra axes on tensors with unrelated dimensions are a batch of problems, not longer axes.
  if (notes.size() > 1) {
    return {};
  }
  types = std::move(folded);
  match_unit_axes(reference, bindings, types);
  return notes;
}

}  // namespace numoracle::check
