// Runs a reference on a sample, exactly and as each member does, one node at a time.
#pragma once

#include "noise/footprint.hpp"
#include "noise/site.hpp"

namespace numoracle::noise {

class Ensemble {
 public:
  // All three must outlive the ensemble.
  Ensemble(const ir::Program& program, const Tensors& inputs, const oracle::Profile& profile,
           std::vector<Liberties> liberties)
      : program_(program), inputs_(inputs), profile_(profile), liberties_(std::move(liberties)) {}

  // Gives the footprint's sample of the values that the cast `store` converts.
  Cloud before_store(ir::NodeId store, const Footprint& footprint) const;

 private:
  Cloud leaf(const ir::Node& node, const Box& box) const;
  void read(ir::NodeId id, Clouds& operands) const;
  Cloud computed(ir::NodeId id, const Box& box, Clouds operands) const;

  const ir::Program& program_;
  const Tensors& inputs_;
  const oracle::Profile& profile_;
  std::vector<Liberties> liberties_;  // There is one for each node.
};

}  // namespace numoracle::noise
