#include "check/parts.hpp"

#include <algorithm>
#include <limits>

#include "noise/footprint.hpp"

namespace numoracle::check {
namespace {

using noise::Box;
using noise::Indices;

// These are in the unit of work_of().
constexpr double work_of_node = 256;
constexpr double work_of_product = 1.0 / 16;
constexpr double work_of_picking = 8;

// The indices of a longer axis would take more memory than a sample saves.
constexpr std::int64_t longest_listed_axis = 1 << 22;

double node_work(const ir::Program& program, const ir::Node& node, const Shape& shape) {
  const bool contracts = node.traits().category == ir::OpClass::contraction;
  const std::int64_t depth = contracts ? program.nodes[node.operands[0]].shape.back() : 0;
  return work_of_node + static_cast<double>(element_count(shape)) *
                            (1 + static_cast<double>(depth) * work_of_product);
}

// Gives the indices that a box of a view reads on one axis of what it views. Each axis of the view
// moves that index by amounts of its own, unless they add up past the axis's end and carry.
std::optional<Indices> viewed_indices(const Box& box, const ir::Strided& view, std::int64_t stride,
                                      std::int64_t extent) {
  std::int64_t corner = view.offset;
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    corner += box[axis].front() * view.strides[axis];
  }
  const auto index_at = [&](std::int64_t position) { return position / stride % extent; };
  Indices indices{index_at(corner)};
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    Indices moves;
    for (const std::int64_t i : box[axis]) {
      moves.push_back(index_at(corner + (i - box[axis].front()) * view.strides[axis]) -
                      index_at(corner));
    }
    moves = noise::distinct(std::move(moves));
    if (std::ssize(moves) * std::ssize(indices) > longest_listed_axis) {
      return std::nullopt;
    }
    Indices moved;
    for (const std::int64_t move : moves) {
      for (const std::int64_t index : indices) {
        moved.push_back(index + move);
      }
    }
    indices = noise::distinct(std::move(moved));
  }
  return indices.front() >= 0 && indices.back() < extent ? std::optional(indices) : std::nullopt;
}

Part viewed_part(const Box& box, const ir::Strided& view, const Shape& viewed) {
  const Shape strides = row_major_strides(viewed);
  Box source;
  for (std::size_t axis = 0; axis < viewed.size(); ++axis) {
    std::optional<Indices> indices = viewed_indices(box, view, strides[axis], viewed[axis]);
    if (!indices) {
      return {};
    }
    source.push_back(std::move(*indices));
  }
  return as_part(std::move(source), viewed);
}

// Tells whether the same operation, on boxes of the operands, gives a box of the result.
bool works_on_boxes(const ir::Program& program, const ir::Node& node) {
  const auto is_listable = [&](ir::NodeId operand) {
    const Shape& shape = program.nodes[operand].shape;
    const bool reads_whole_axis = node.traits().shape != ir::ShapeRule::broadcast &&
                                  node.traits().category != ir::OpClass::mark;
    return element_count(shape) > 0 &&
           !(reads_whole_axis && !shape.empty() && std::ranges::max(shape) > longest_listed_axis);
  };
  constexpr ir::OpClass classes[] = {ir::OpClass::elementwise, ir::OpClass::mark,
                                     ir::OpClass::contraction, ir::OpClass::movement};
  const bool is_known = node.op == ir::Op::input || node.op == ir::Op::constant ||
                        ir::works_on_lines(node.op) ||
                        std::ranges::count(classes, node.traits().category) > 0;
  return is_known && std::ranges::all_of(node.operands, is_listable);
}

PartRecipe recipe_for(const ir::Program& program, const ir::Node& node, Box box) {
  const auto operand_shape = [&](std::size_t i) { return program.nodes[node.operands[i]].shape; };
  if (const std::optional<ir::Strided> view = noise::strides_of(node); view && !box.empty()) {
    Part source = viewed_part(box, *view, operand_shape(0));
    const bool keeps_order =
        node.op == ir::Op::reshape && element_count(shape_of_part(source, operand_shape(0))) ==
                                          element_count(noise::extents_of(box));
    return {std::move(box), {std::move(source)}, !keeps_order};
  }
  if (box.empty() || !works_on_boxes(program, node)) {
    return {{}, std::vector<std::optional<Part>>(node.operands.size(), Part{})};
  }
  if (ir::works_on_lines(node.op)) {
    box[node.axis()] = noise::all_indices(node.shape[node.axis()]);
  }
  PartRecipe recipe{as_part(box, node.shape)};
  for (Box& needed : noise::operand_boxes(program, node, box)) {
    const bool is_read = element_count(noise::extents_of(needed)) > 0;
    const Shape shape = operand_shape(recipe.operands.size());
    recipe.operands.push_back(is_read ? std::optional(as_part(std::move(needed), shape))
                                      : std::nullopt);
  }
  return recipe;
}

}  // namespace

Part as_part(Box box, const Shape& shape) {
  return noise::extents_of(box) == shape ? Part{} : std::move(box);
}

Shape shape_of_part(const Part& part, const Shape& whole) {
  return part.empty() ? whole : noise::extents_of(part);
}

PartsNeeded parts_needed(const ir::Program& program,
                         const std::vector<std::optional<Part>>& outputs) {
  PartsNeeded needed{std::vector<std::map<Part, PartRecipe>>(program.nodes.size())};
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    if (outputs[output]) {
      needed.by_node[program.outputs[output].node].try_emplace(*outputs[output]);
    }
  }
  const double most_work = work_of_picking * work_of(program);
  for (std::size_t id = program.nodes.size(); id-- > 0;) {
    const ir::Node& node = program.nodes[id];
    if (needed.work > most_work) {
      return {{}, std::numeric_limits<double>::infinity()};
    }
    for (auto& [part, recipe] : needed.by_node[id]) {
      recipe = recipe_for(program, node, part);
      needed.work += node_work(program, node, shape_of_part(recipe.computed, node.shape)) *
                     (recipe.rearranges ? work_of_picking : 1);
      for (std::size_t i = 0; i < node.operands.size(); ++i) {
        if (recipe.operands[i]) {
          needed.by_node[node.operands[i]].try_emplace(*recipe.operands[i]);
        }
      }
    }
  }
  return needed;
}

double work_of(const ir::Program& program) {
  double work = 0;
  for (const ir::Node& node : program.nodes) {
    work += node_work(program, node, node.shape);
  }
  return work;
}

}  // namespace numoracle::check
