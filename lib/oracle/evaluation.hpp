// Runs the steps of a reference on given tensors, and hands out the regions tile by tile.
#pragma once

#include <functional>
#include <vector>

#include "oracle/stages.hpp"
#include "oracle/steps.hpp"

namespace numoracle::oracle {

// Consecutive elements of one output.
struct Regions {
  int output = 0;
  Bounds unrounded;  // Before the store.
  Bounds allowed;    // The lowest and the highest stored value.
};

using Tile = std::vector<Regions>;

// In the order of the program's ports. Throws InputError if one is missing or is not as declared.
std::vector<Tensor> ordered_inputs(const ir::Program& program, const Tensors& inputs);
std::vector<Tensor> ordered_outputs(const ir::Program& program, const Tensors& outputs);

// How the program stores an output.
Conversion store_of(const ir::Program& program, int output);

// An output's declared shape, with one code an element if it is packed.
Shape judged_shape(const ir::Program& program, int output);

class Evaluation {
 public:
  // Both must outlive it. Computes the results that later stages need whole.
  Evaluation(const Steps& steps, const Data& data);

  // Visits tiles from several threads, numbered as in parallel_for, until a visit returns false.
  void for_each_tile(const std::function<bool(const Tile&, int thread)>& visit) const;

  // As little of an output as holds the elements within `reach` of this position.
  Regions regions_around(int output, std::int64_t position, std::int64_t reach = 0) const;

 private:
  void run(const Stage& stage, Parts tile, const std::function<void(Call&, Bounds&)>& see) const;
  Bounds keep(const Stage& stage) const;
  Tile regions_of(const Stage& stage, Parts tile) const;

  const Steps& steps_;
  const Data& data_;
  Staging staging_;
  std::vector<Bounds> kept_;
};

}  // namespace numoracle::oracle
