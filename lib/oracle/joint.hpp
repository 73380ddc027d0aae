// The joint check: all elements that read a shared value must agree on what its error was.
#pragma once

#include <optional>
#include <vector>

#include "oracle/evaluation.hpp"

namespace numoracle::oracle {

// A conflict is an element that no error of a shared value explains, given the others that read it.
struct Conflict {
  int output = 0;
  std::int64_t position = 0;
  ir::NodeId shared = 0;
};

// This holds only the elements that have a choice of stored values, since the others tell nothing.
class JointCheck {
 public:
  JointCheck(const Steps& steps, const Tile& tile);

  bool empty() const { return elements_.empty(); }

  std::optional<Conflict> find_conflict(const std::vector<Tensor>& outputs) const;

 private:
  struct Link {
    std::size_t error;  // This numbers the ε.
    double coefficient;
    ir::NodeId shared;
  };

  // Before the store, an element was centre + Σ coefficient·ε ± rest.
  struct Element {
    std::int64_t position;
    double centre;
    double rest;
    std::size_t first_link;
    std::size_t end_link;
  };

  struct Run {
    int output;
    Conversion store;
    std::size_t end_element;
  };

  // Returns what Σ coefficient·ε must have been, for each element.
  std::vector<Interval> targets(const std::vector<Tensor>& outputs) const;
  const Link* narrow(const Element& element, Interval target, std::vector<Interval>& errors) const;

  std::vector<Run> runs_;
  std::vector<Element> elements_;
  std::vector<Link> links_;
  std::size_t error_count_ = 0;
};

}  // namespace numoracle::oracle
