// Makes a program of a parsed reference and its bindings.

#include "reference/binding.hpp"

#include <algorithm>
#include <cmath>

#include "ir/rewrite.hpp"
#include "reference/joins.hpp"
#include "reference/sites.hpp"

namespace numoracle::reference {
namespace {

Term scalar_term(const ReferenceText& source, const Statement& input, Format format, double value) {
  const double rounded = round_to(value, format);
  const bool overflows = std::isfinite(value) && !std::isfinite(rounded);
  if (info(format).is_float ? overflows : rounded != value) {
    source.fail(input.where, "'{}' is {}, which cannot hold {}", input.name, name_of(format),
                value);
  }
  return {std::nullopt, domain_of(format), rounded};
}

// Defines a scalar input if it has a value, given or by default.
void define_scalar(Interpreter& interpreter, const Syntax& syntax, const Statement& input,
                   const Bindings& bindings) {
  const std::optional<Format> format = declared_format(input, bindings);
  if (!format) {
    return;
  }
  if (const auto given = bindings.scalars.find(input.name); given != bindings.scalars.end()) {
    interpreter.define(input.name, scalar_term(syntax.source, input, *format, given->second));
  } else if (input.value.kind != Expression::Kind::absent &&
             can_evaluate(interpreter, syntax, input.value)) {
    const double value = interpreter.evaluate(input.value).as_number(syntax.source);
    interpreter.define(input.name, scalar_term(syntax.source, input, *format, value));
  }
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](std::int64_t have, std::int64_t want) { return have == 1 || have == want; });
}

class Binder {
 public:
  Binder(const Syntax& syntax, const Bindings& bindings)
      : syntax_(syntax),
        source_(syntax.source),
        bindings_(bindings),
        interpreter_(syntax),
        graph_(interpreter_.graph()) {}

  ir::Program run() {
    define_bindings(interpreter_, syntax_, bindings_);
    for (const Statement* declaration : syntax_.declarations) {
      require_bound(*declaration);
    }
    for (const Statement& statement : syntax_.statements) {
      if (statement.kind == Statement::Kind::input) {
        add_input(statement);
      } else if (statement.kind == Statement::Kind::output) {
        add_output(statement);
      } else {
        interpreter_.execute(statement);
      }
    }
    link_stored_values();
    program_.file = source_.file;
    program_.origins = std::make_shared<const std::map<int, std::string>>(origins_in(source_));
    program_.nodes = std::move(graph_.nodes());
    return with_flat_joins(ir::without_unused(std::move(program_)));
  }

 private:
  void require_bound(const Statement& declaration) const {
    if (!declared_format(declaration, bindings_)) {
      source_.fail(declaration.type.where, "the type {0} has no format; set it, as in {0}=f32",
                   declaration.type.text);
    }
    for (const Expression& extent : declaration.shape.parts) {
      for (const std::string& name : open_names(syntax_, extent)) {
        if (!interpreter_.defines(name)) {
          source_.fail(extent.where, "the dimension {} has no value", name);
        }
      }
    }
  }

  ir::Port port_of(const Statement& declaration) {
    ir::Port port{.name = declaration.name,
                  .format = *declared_format(declaration, bindings_),
                  .where = declaration.where};
    for (const Expression& extent : declaration.shape.parts) {
      port.shape.push_back(interpreter_.evaluate(extent).as_integer(source_));
    }
    graph_.where = declaration.where;
    graph_.size(port.shape);
    return port;
  }

  void add_input(const Statement& input) {
    ir::Port port = port_of(input);
    if (is_scalar_input(input)) {
      const auto given = bindings_.scalars.find(input.name);
      if (given == bindings_.scalars.end() && input.value.kind == Expression::Kind::absent) {
        source_.fail(input.where, "the scalar input '{}' has no value and no default", input.name);
      }
      const double value = given != bindings_.scalars.end()
                               ? given->second
                               : interpreter_.evaluate(input.value).as_number(source_);
      port.value = scalar_term(source_, input, port.format, value).known;
    }
    graph_.where = input.where;
    const ir::PortIndex index{static_cast<int>(program_.inputs.size())};
    Term leaf = graph_.add({.op = ir::Op::input, .attributes = index, .shape = port.shape}, {},
                           domain_of(port.format));
    leaf.known = port.value;
    port.node = *leaf.node;
    graph_.nodes()[port.node].precision = port.format;
    interpreter_.define(input.name, leaf);
    program_.inputs.push_back(std::move(port));
  }

  void add_output(const Statement& output) {
    const Evaluated value = interpreter_.evaluate(output.value);
    ir::Port port = port_of(output);
    const bool is_packed = value.kind == Evaluated::Kind::packed;
    Term term = is_packed ? value.term : value.as_term(source_);
    Shape shape = graph_.shape(term);
    if (is_packed) {
      if (port.format != Format::u8) {
        source_.fail(output.type.where, "packed codes are stored as u8");
      }
      port.packing = value.packing_block == 2 ? ir::Packing::pairs : ir::Packing::halves;
      port.packing_block = value.packing_block == 2 ? 0 : value.packing_block;
      shape.back() /= 2;
    }
    if (without_ones(shape) != without_ones(port.shape)) {
      if (is_packed || !broadcasts_to(shape, port.shape)) {
        source_.fail(output.where, "'{}' is declared with the shape {}, but its value has {}",
                     output.name, to_string(port.shape), to_string(shape));
      }
      term = graph_.broadcast(term, port.shape);
    }
    port.node = store(port, unmarked(term));
    program_.outputs.push_back(std::move(port));
  }

  // The indices of topk are marked as stored before any output has stored them.
  Term unmarked(const Term& value) {
    if (!value.node || !graph_.is_optionally_stored(graph_.unreshaped(*value.node))) {
      return value;
    }
    const ir::NodeId operand = graph_.nodes()[graph_.unreshaped(*value.node)].operands.front();
    return graph_.reshape({operand, value.domain, std::nullopt}, graph_.shape(value));
  }

  // Adds the cast that stores a value, and gives the output's name to the value as stored. A value
  // that was just cast to the output's format rounds only once, in the way that cast says.
  ir::NodeId store(const ir::Port& port, const Term& value) {
    const bool is_packed = port.packing != ir::Packing::none;
    const Format format = is_packed ? Format::e2m1 : port.format;
    Term unrounded = value;
    Term rounded = value;
    Conversion conversion = default_conversion(format);
    const ir::Node last = value.node ? graph_.nodes()[graph_.unreshaped(*value.node)] : ir::Node{};
    if (last.op == ir::Op::cast && last.conversion().format == format) {
      const ir::NodeId operand = last.operands.front();
      unrounded = {operand, domain_of(graph_.nodes()[operand].precision), std::nullopt};
      unrounded = graph_.reshape(unrounded, graph_.shape(value));
      conversion = last.conversion();
    } else {
      rounded = graph_.cast(value, conversion, info(format).bytes == 1);
    }
    const ir::NodeId stored = *graph_.cast(unrounded, conversion, true).node;
    graph_.nodes()[stored].name = port.name;
    for (const Term& term : {unrounded, rounded}) {
      if (term.node) {
        ports_.emplace(graph_.unreshaped(*term.node), program_.outputs.size());
      }
    }
    interpreter_.define(port.name, is_packed ? rounded : graph_.reshape(rounded, port.shape));
    return stored;
  }

  // Gives each node of Graph::mark_stored() the output that stores its value.
  void link_stored_values() {
    for (ir::NodeId id = 0; id < std::ssize(graph_.nodes()); ++id) {
      ir::Node& node = graph_.nodes()[id];
      if (node.op != ir::Op::stored) {
        continue;
      }
      if (const auto port = ports_.find(graph_.unreshaped(node.operands[0]));
          port != ports_.end()) {
        node.attributes = ir::PortIndex{port->second};
      } else if (graph_.is_optionally_stored(id)) {
        node.op = ir::Op::shared;
        node.attributes = {};
      } else {
        source_.fail(node.where, "no output stores this value");
      }
    }
  }

  const Syntax& syntax_;
  const ReferenceText& source_;
  const Bindings& bindings_;
  Interpreter interpreter_;
  Graph& graph_;
  ir::Program program_;
  std::map<ir::NodeId, int> ports_;  // This gives the output that stores each of these nodes.
};

}  // namespace

std::optional<Format> declared_format(const Statement& declaration, const Bindings& bindings) {
  if (const auto own = bindings.formats.find(declaration.name); own != bindings.formats.end()) {
    return own->second;
  }
  if (const std::optional<Format> format = parse_format(declaration.type.text)) {
    return format;
  }
  const auto bound = bindings.types.find(declaration.type.text);
  return bound == bindings.types.end() ? std::nullopt : std::optional(bound->second);
}

bool can_evaluate(const Interpreter& interpreter, const Syntax& syntax,
                  const Expression& expression) {
  return std::ranges::all_of(open_names(syntax, expression),
                             [&](const std::string& name) { return interpreter.defines(name); });
}

void define_bindings(Interpreter& interpreter, const Syntax& syntax, const Bindings& bindings) {
  for (const std::string& name : syntax.type_names) {
    if (bindings.types.contains(name)) {
      interpreter.define(name, Evaluated(bindings.types.at(name)));
    }
  }
  for (const std::string& name : syntax.dimension_names) {
    if (bindings.dimensions.contains(name)) {
      interpreter.define(name, Term::integer(bindings.dimensions.at(name)));
    }
  }
  for (const Statement& statement : syntax.statements) {
    if (is_scalar_input(statement)) {
      define_scalar(interpreter, syntax, statement, bindings);
    } else if (std::ranges::binary_search(syntax.derived, &statement) &&
               can_evaluate(interpreter, syntax, statement.value)) {
      interpreter.execute(statement);
    }
  }
}

ir::Program Reference::bind(const Bindings& bindings) const {
  return Binder(*syntax_, bindings).run();
}

}  // namespace numoracle::reference
