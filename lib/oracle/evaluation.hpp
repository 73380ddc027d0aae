// Runs the steps of a reference on given tensors, and hands out the regions tile by tile.
#pragma once

#include <functional>
#include <vector>

#include "oracle/stages.hpp"
#include "oracle/steps.hpp"

namespace numoracle::oracle {

// These are the regions of consecutive elements of one output.
struct Regions {
  int output = 0;
  Bounds unrounded;  // This bounds the values before the store.
  Bounds allowed;    // This gives the lowest and the highest stored value.
};

using Tile = std::vector<Regions>;

// These two put tensors in the order of the program's ports. They throw InputError if one is
// missing or is not as declared.
std::vector<Tensor> ordered_inputs(const ir::Program& program, const Tensors& inputs);
std::vector<Tensor> ordered_outputs(const ir::Program& program, const Tensors& outputs);

// Returns the conversion with which the program stores an output.
Conversion store_of(const ir::Program& program, int output);

// Returns an output's declared shape. In a packed output, each code counts as an element.
Shape judged_shape(const ir::Program& program, int output);

class Evaluation {
 public:
  // Computes the results that later stages need whole. Both arguments must outlive the evaluation.
  Evaluation(const Steps& steps, const Data& data);

  // This one also notes in `widths` how wide each step's intervals are, in one tile of it, as a
  // share of their magnitude.
  Evaluation(const Steps& steps, const Data& data, std::vector<double>* widths);

  // Visits tiles from several threads, numbered as in parallel_for, until a visit returns false.
  void for_each_tile(const std::function<bool(const Tile&, int thread)>& visit) const;

  // Evaluates as little of an output as holds the elements within `reach` of this position.
  Regions regions_around(int output, std::int64_t position, std::int64_t reach = 0) const;

 private:
  void run(const Stage& stage, Parts tile, const std::function<void(Call&, Bounds&)>& see) const;
  Bounds keep(const Stage& stage) const;
  Tile regions_of(const Stage& stage, Parts tile) const;

  const Steps& steps_;
  const Data& data_;
  Staging staging_;
  std::vector<Bounds> kept_;
  std::vector<double>* widths_;
};

}  // namespace numoracle::oracle
