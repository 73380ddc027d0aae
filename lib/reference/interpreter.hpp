// Runs the statements of a reference on values that stand for tensors, and so builds its graph.
// Helpers are inlined, branches chosen and loops unrolled.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reference/builtins.hpp"
#include "reference/shaping.hpp"
#include "reference/syntax.hpp"
#include "reference/value.hpp"

namespace numoracle::reference {

const Parameters& scan_parameters();

class Interpreter {
 public:
  explicit Interpreter(const Syntax& syntax) : syntax_(syntax), graph_(syntax.source) {}

  Graph& graph() { return graph_; }
  int steps() const { return steps_; }

  void define(const std::string& name, Evaluated value);
  bool defines(const std::string& name) const { return globals_.contains(name); }

  Evaluated evaluate(const Expression& expression);

  // Runs any statement but a declaration. Gives the value of a `return` that it reaches.
  std::optional<Evaluated> execute(const Statement& statement);

 private:
  using Scope = std::map<std::string, Evaluated>;

  struct Frame {
    const Statement* helper;
    Scope locals;
  };

  class Step;
  class Turns;

  std::optional<Evaluated> execute(const std::vector<Statement>& block);
  void assign(const Statement& assignment);

  Term term(const Expression& expression) { return evaluate(expression).as_term(syntax_.source); }
  bool truth(const Expression& expression);
  Evaluated dispatch(const Expression& expression);
  Evaluated look_up(const Expression& name) const;
  Evaluated unary(const Expression& expression);
  Evaluated binary(const Expression& expression);
  Evaluated tuple(const Expression& expression);
  Evaluated subscripted(const Expression& expression);
  Index index(const Expression& expression, const Evaluated& evaluated);
  Evaluated size_of(const Expression& call) const;
  Evaluated call_builtin(const Expression& call);
  Evaluated call_helper(const Expression& call, const Statement& helper);
  Evaluated inline_helper(const Expression& call, Frame frame);

  // loops.cpp defines these.
  std::optional<Evaluated> unroll(const Statement& loop);
  Evaluated scan(const Expression& call);
  std::vector<Evaluated> call_step(const Expression& scan, const Statement& step,
                                   std::vector<Evaluated> arguments);

  const Syntax& syntax_;
  Graph graph_;
  Scope globals_;
  std::vector<Frame> frames_;
  int steps_ = 0;
  int straight_steps_ = 0;  // These came since the last turn of a loop, or line outside a helper.
  int height_ = 0;
};

}  // namespace numoracle::reference
