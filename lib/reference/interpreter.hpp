// Runs the statements of a reference on values that stand for tensors, and so builds its graph.
// Helpers are inlined, branches chosen and loops unrolled.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reference/shaping.hpp"
#include "reference/syntax.hpp"
#include "reference/value.hpp"

namespace numoracle::reference {

class Interpreter {
 public:
  explicit Interpreter(const Syntax& syntax) : syntax_(syntax), graph_(syntax.source) {}

  Graph& graph() { return graph_; }
  int steps() const { return steps_; }

  void define(const std::string& name, Value value);
  bool defines(const std::string& name) const { return globals_.contains(name); }

  Value evaluate(const Expression& expression);

  // Any statement but a declaration. Gives the value of a `return` that it reaches.
  std::optional<Value> execute(const Statement& statement);

 private:
  using Scope = std::map<std::string, Value>;

  struct Frame {
    const Statement* helper;
    Scope locals;
  };

  class Step;

  std::optional<Value> execute(const std::vector<Statement>& block);
  std::optional<Value> unroll(const Statement& loop);
  void assign(const Statement& assignment);

  Term term(const Expression& expression) { return evaluate(expression).as_term(syntax_.source); }
  bool truth(const Expression& expression);
  Value dispatch(const Expression& expression);
  Value look_up(const Expression& name) const;
  Value unary(const Expression& expression);
  Value binary(const Expression& expression);
  Value tuple(const Expression& expression);
  Value subscripted(const Expression& expression);
  Index index(const Expression& expression, const Value& evaluated);
  Value size_of(const Expression& call) const;
  Value call_builtin(const Expression& call);
  Value call_helper(const Expression& call, const Statement& helper);

  const Syntax& syntax_;
  Graph graph_;
  Scope globals_;
  std::vector<Frame> frames_;
  int steps_ = 0;
  int height_ = 0;
};

}  // namespace numoracle::reference
