// Unrolls `for` and `scan`. A scan is no operation of its own, so whatever holds of the operations
// in its body holds of it, in every evaluator.

#include <algorithm>

#include "reference/builtins.hpp"
#include "reference/interpreter.hpp"
#include "support/text.hpp"

namespace numoracle::reference {
namespace {

std::vector<Evaluated> items_of(Evaluated value) {
  return value.kind == Evaluated::Kind::tuple ? std::move(value.items)
                                              : std::vector{std::move(value)};
}

bool may_return(const std::vector<Statement>& block) {
  return std::ranges::any_of(block, [](const Statement& statement) {
    return statement.kind == Statement::Kind::result || may_return(statement.body) ||
           may_return(statement.otherwise);
  });
}

// Gives the length that all the sequences have along the axis.
std::int64_t scan_length(Graph& graph, const std::vector<Term>& sequences, std::int64_t axis) {
  const auto length_of = [&](const Term& x) {
    return graph.shape(x)[graph.axis(axis, graph.rank(x))];
  };
  const std::int64_t length = length_of(sequences.front());
  for (const Term& sequence : sequences) {
    if (length_of(sequence) != length) {
      graph.fail("the sequences of a scan have the lengths {} and {} along axis {}", length,
                 length_of(sequence), axis);
    }
  }
  if (length == 0) {
    graph.fail("a scan needs at least one step");
  }
  return length;
}

Term item_at(Graph& graph, const Term& sequence, std::int64_t axis, std::int64_t position) {
  std::vector<Index> indices(graph.axis(axis, graph.rank(sequence)), {Index::Kind::slice});
  indices.push_back({Index::Kind::position, position});
  return subscript(graph, sequence, indices);
}

// A state that starts as one number reaches its full shape only after some steps.
Term stacked(Graph& graph, std::vector<Term> items, std::int64_t axis) {
  Shape shape;
  for (const Term& item : items) {
    shape = graph.broadcast_shape(shape, graph.shape(item));
  }
  const int place = graph.axis(axis, static_cast<int>(shape.size()) + 1);
  for (Term& item : items) {
    item = graph.insert_axis(graph.broadcast(item, shape), place);
  }
  return graph.concat(items, place);
}

}  // namespace

const Parameters& scan_parameters() {
  static const Parameters parameters{{"step", "start", "sequences", "axis", "reverse"}, 3, true};
  return parameters;
}

// Counts the turns of one loop. It refuses the loop as soon as even its cheapest turn so far, were
// every later one like it, would pass a limit.
class Interpreter::Turns {
 public:
  Turns(Interpreter& interpreter, ir::Location where, std::int64_t count)
      : interpreter_(interpreter), where_(where), left_(count) {}

  void begin() {
    interpreter_.straight_steps_ = 0;
    steps_before_ = interpreter_.steps_;
    nodes_before_ = interpreter_.graph_.nodes().size();
  }

  void end() {
    const auto steps = static_cast<double>(interpreter_.steps_);
    const auto nodes = static_cast<double>(interpreter_.graph_.nodes().size());
    least_steps_ = std::min(least_steps_, steps - steps_before_);
    least_nodes_ = std::min(least_nodes_, nodes - static_cast<double>(nodes_before_));
    const auto left = static_cast<double>(--left_);
    if (steps <= limits::steps) {
      return;
    }
    if (nodes + left * least_nodes_ > limits::nodes) {
      refuse(limits::nodes, "operations");
    }
    if (steps + left * least_steps_ > limits::steps_in_all) {
      refuse(limits::steps_in_all, "steps");
    }
  }

 private:
  [[noreturn]] void refuse(std::int64_t limit, std::string_view unit) const {
    interpreter_.syntax_.source.fail(where_, "unrolled, this grows past the limit of {} {}",
                                     with_commas(limit), unit);
  }

  Interpreter& interpreter_;
  ir::Location where_;
  std::int64_t left_;
  int steps_before_ = 0;
  std::size_t nodes_before_ = 0;
  double least_steps_ = limits::steps_in_all;
  double least_nodes_ = limits::nodes;
};

std::optional<Evaluated> Interpreter::unroll(const Statement& loop) {
  Shape bounds;
  for (const Expression& bound : loop.value.parts) {
    bounds.push_back(evaluate(bound).as_integer(syntax_.source));
  }
  graph_.where = loop.value.where;
  const Range range = range_of(graph_, bounds);
  Turns turns(*this, loop.where, may_return(loop.body) ? 0 : range.count);
  for (std::int64_t turn = 0; turn < range.count; ++turn) {
    turns.begin();
    define(loop.targets.front().text, Term::integer(range.start + turn * range.step));
    if (std::optional<Evaluated> result = execute(loop.body)) {
      return result;
    }
    turns.end();
  }
  return std::nullopt;
}

std::vector<Evaluated> Interpreter::call_step(const Expression& scan, const Statement& step,
                                              std::vector<Evaluated> arguments) {
  const Parameters parameters = parameters_of(step);
  if (arguments.size() < parameters.required || arguments.size() > parameters.names.size()) {
    syntax_.source.fail(scan.where,
                        "this scan passes {} values, its states and then an item of each sequence, "
                        "to {}({})",
                        arguments.size(), step.name, join(parameters.names, ", "));
  }
  Frame frame{&step, {}};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    frame.locals[parameters.names[i]] = std::move(arguments[i]);
  }
  std::vector<Evaluated> results = items_of(inline_helper(scan, std::move(frame)));
  graph_.where = scan.where;
  return results;
}

Evaluated Interpreter::scan(const Expression& call) {
  const Statement& step = *syntax_.helpers.at(call.parts.front().text);
  BuiltinCall arguments(graph_);
  for (const auto& [parameter, value] : match_arguments(syntax_.source, call, scan_parameters())) {
    if (parameter != "step") {
      arguments.give(parameter, evaluate(*value));
    }
  }
  graph_.where = call.where;
  std::vector<Evaluated> states = arguments.values("start");
  std::vector<Term> sequences;
  for (const Evaluated& sequence : arguments.values("sequences")) {
    sequences.push_back(sequence.as_term(syntax_.source));
  }
  if (sequences.empty()) {
    graph_.fail("a scan needs a sequence");
  }
  const std::int64_t axis = arguments.integer("axis", 0);
  const bool is_reversed = arguments.number("reverse", 0) != 0;
  const std::int64_t length = scan_length(graph_, sequences, axis);

  std::vector<std::vector<Term>> results;
  Turns turns(*this, call.where, length);
  for (std::int64_t turn = 0; turn < length; ++turn) {
    turns.begin();
    std::vector<Evaluated> given = states;
    for (const Term& sequence : sequences) {
      given.emplace_back(item_at(graph_, sequence, axis, is_reversed ? length - 1 - turn : turn));
    }
    const std::vector<Evaluated> returned = call_step(call, step, std::move(given));
    if (returned.size() < states.size() ||
        (turn > 0 && returned.size() != states.size() + results.size())) {
      graph_.fail("'{}' must return the {} new states, and then as many results at every step",
                  step.name, states.size());
    }
    std::copy_n(returned.begin(), states.size(), states.begin());
    results.resize(returned.size() - states.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i].push_back(returned[states.size() + i].as_term(syntax_.source));
    }
    turns.end();
  }
  for (std::vector<Term>& items : results) {
    if (is_reversed) {
      std::ranges::reverse(items);
    }
    states.emplace_back(stacked(graph_, std::move(items), axis));
  }
  return states.size() == 1 ? states.front() : Evaluated::of_items(std::move(states));
}

}  // namespace numoracle::reference
