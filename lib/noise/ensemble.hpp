// Runs a reference on a sample of one output, exactly and as each member does, one node at a time.
#pragma once

#include <optional>
#include <vector>

#include "noise/footprint.hpp"
#include "noise/rescaling.hpp"
#include "noise/site.hpp"

namespace numoracle::noise {

class Ensemble {
 public:
  // `store` is the cast that stores the output.
  Ensemble(ir::Program program, ir::NodeId store, Tensors inputs, oracle::Profile profile);

  const ir::Program& program() const { return program_; }
  const Shape& shape() const { return program_.nodes[store_].shape; }
  Conversion conversion() const { return program_.nodes[store_].conversion(); }

  Footprint footprint(Box sample) const {
    return footprint_of(program_, liberties_, store_, std::move(sample));
  }

  // Gives the footprint's sample of the values that the store converts.
  Cloud before_store(const Footprint& footprint) const { return run(footprint, {true}); }
  Array exact_before_store(const Footprint& footprint) const { return run(footprint, {}).exact; }

  // Gives the same for each of usual_rescalings, or for none if the reference has no long softmax.
  Arrays drifted_before_store(const Footprint& footprint) const;

 private:
  struct Runs {
    bool has_members = false;
    std::optional<Rescaling> rescaling;
  };

  bool may_drift(ir::NodeId id) const;
  Cloud run(const Footprint& footprint, Runs runs) const;
  Cloud leaf(ir::NodeId id, const Box& box, Runs runs) const;
  // Adds the errors with which a node reads its operands. It fails if an operand that was expected
  // to be exact is not, and is too large for each member to have a copy.
  bool read(ir::NodeId id, const ir::Node& node, Clouds& operands) const;
  Cloud computed(ir::NodeId id, const Box& box, Clouds operands, Runs runs) const;

  ir::Program program_;
  ir::NodeId store_;
  Tensors inputs_;
  oracle::Profile profile_;
  std::vector<Liberties> liberties_;  // There is one for each node.
};

}  // namespace numoracle::noise
