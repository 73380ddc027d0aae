// Solves for the types and dimensions of a reference, given some of its tensors.

#include <algorithm>

#include "reference/binding.hpp"
#include "support/error.hpp"

namespace numoracle::reference {
namespace {

// In one axis of a given tensor, `written` must come to `extent`.
struct Equation {
  const Statement* declaration;
  const Expression* written;
  std::int64_t extent;
};

class Solver {
 public:
  Solver(const Syntax& syntax, const std::map<std::string, TensorType>& tensors, Bindings known)
      : syntax_(syntax), source_(syntax.source), tensors_(tensors), bindings_(std::move(known)) {}

  Bindings run() {
    for (const Statement* declaration : syntax_.declarations) {
      if (const auto tensor = tensors_.find(declaration->name);
          tensor != tensors_.end() && !is_scalar_input(*declaration)) {
        match_format(*declaration, tensor->second.format);
        match_shape(*declaration, tensor->second.shape);
      }
    }
    for (auto next = solvable(); !next.empty(); next = solvable()) {
      solve(next.begin()->first, next.begin()->second);
    }
    verify();
    return std::move(bindings_);
  }

 private:
  struct Trial {
    std::int64_t extent;
    bool divides_evenly;
  };

  std::string origin_of(const std::string& name) const {
    const auto origin = origins_.find(name);
    return origin == origins_.end() ? "" : fmt::format(" (from '{}')", origin->second);
  }

  void match_format(const Statement& declaration, Format given) {
    const std::string& type = declaration.type.text;
    const std::optional<Format> declared = declared_format(declaration, bindings_);
    if (!declared) {
      bindings_.types[type] = given;
      origins_[type] = declaration.name;
    } else if (*declared != given && !(*declared == Format::tf32 && given == Format::f32)) {
      const std::string wanted =
          parse_format(type) ? fmt::format("it is declared {}", type)
                             : fmt::format("{} is {}{}", type, name_of(*declared), origin_of(type));
      source_.fail(declaration.type.where, "the tensor '{}' is {}, but {}", declaration.name,
                   name_of(given), wanted);
    }
  }

  void match_shape(const Statement& declaration, const Shape& given) {
    const std::vector<Expression>& written = declaration.shape.parts;
    if (written.size() != given.size()) {
      source_.fail(declaration.where,
                   "the tensor '{}' has the shape {}, but is declared with {} {}", declaration.name,
                   to_string(tensors_.at(declaration.name).given), written.size(),
                   written.size() == 1 ? "axis" : "axes");
    }
    for (std::size_t axis = 0; axis < given.size(); ++axis) {
      const std::string& name = written[axis].text;
      equations_.push_back({&declaration, &written[axis], given[axis]});
      if (written[axis].kind == Expression::Kind::name &&
          std::ranges::count(syntax_.dimension_names, name) > 0 &&
          bindings_.dimensions.emplace(name, given[axis]).second) {
        origins_[name] = declaration.name;
      }
    }
  }

  Trial attempt(const Equation& equation, const std::string& name, std::int64_t value) {
    Bindings trial = bindings_;
    trial.dimensions[name] = value;
    Interpreter interpreter(syntax_);
    define_bindings(interpreter, syntax_, trial);
    const double extent = interpreter.evaluate(*equation.written).as_number(source_);
    work_ += interpreter.steps() + syntax_.statements.size() + trial.dimensions.size();
    if (work_ > limits::steps) {
      source_.fail(equation.written->where,
                   "solving for {} takes more than the limit of {} steps; give its value", name,
                   limits::steps);
    }
    const bool in_range = extent >= -1 && extent <= max_elements;
    const std::int64_t beyond = extent < 0 ? -1 : max_elements + 1;
    return {in_range ? static_cast<std::int64_t>(extent) : beyond,
            !interpreter.graph().saw_remainder()};
  }

  // Finds the first value in [low, high] that passes a test which later values pass too, or high
  // + 1.
  template <typename Test>
  static std::int64_t first_passing(std::int64_t low, std::int64_t high, Test test) {
    for (++high; low < high;) {
      const std::int64_t middle = low + (high - low) / 2;
      if (test(middle)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  // Groups the equations with one unknown dimension, by that dimension.
  std::map<std::string, std::vector<Equation>> solvable() const {
    Interpreter interpreter(syntax_);
    define_bindings(interpreter, syntax_, bindings_);
    std::map<std::string, std::vector<Equation>> found;
    for (const Equation& equation : equations_) {
      Names unknown = open_names(syntax_, *equation.written);
      std::erase_if(unknown, [&](const std::string& other) { return interpreter.defines(other); });
      if (unknown.size() == 1 &&
          std::ranges::count(syntax_.dimension_names, *unknown.begin()) > 0) {
        found[*unknown.begin()].push_back(equation);
      }
    }
    return found;
  }

  // Extents rise or fall steadily with a dimension, so each equation leaves it an interval. Of
  // several solutions, one that divides evenly is taken: N // 2 = 5 gives 10, and not 11.
  void solve(const std::string& name, const std::vector<Equation>& equations) {
    std::int64_t low = 1;
    std::int64_t high = max_elements;
    for (const Equation& equation : equations) {
      const auto extent = [&](std::int64_t value) { return attempt(equation, name, value).extent; };
      const std::int64_t sign = extent(max_elements) >= extent(1) ? 1 : -1;
      const auto excess = [&](std::int64_t value) {
        return sign * (extent(value) - equation.extent);
      };
      if (equation.extent == 0 && sign > 0 && excess(1) >= 0 && low == 1) {
        low = high = 0;
        break;
      }
      const std::int64_t first = first_passing(low, high, [&](auto n) { return excess(n) >= 0; });
      const std::int64_t last = first_passing(low, high, [&](auto n) { return excess(n) > 0; }) - 1;
      if (first > last) {
        source_.fail(equation.written->where,
                     "the tensor '{}' has the shape {}, but no value of {} makes this {}",
                     equation.declaration->name, shape_of(equation), name, equation.extent);
      }
      low = first;
      high = last;
    }
    const bool high_is_even = std::ranges::all_of(equations, [&](const Equation& equation) {
      return high < max_elements && attempt(equation, name, high).divides_evenly;
    });
    bindings_.dimensions[name] = high_is_even ? high : low;
    origins_[name] = equations.front().declaration->name;
  }

  std::string shape_of(const Equation& equation) const {
    return to_string(tensors_.at(equation.declaration->name).given);
  }

  void verify() const {
    Interpreter interpreter(syntax_);
    define_bindings(interpreter, syntax_, bindings_);
    for (const Equation& equation : equations_) {
      if (!can_evaluate(interpreter, syntax_, *equation.written)) {
        continue;
      }
      const std::int64_t extent = interpreter.evaluate(*equation.written).as_integer(source_);
      if (extent == equation.extent) {
        continue;
      }
      std::string reasons;
      for (const std::string& name : open_names(syntax_, *equation.written)) {
        if (bindings_.dimensions.contains(name)) {
          reasons += fmt::format("{} {} is {}{}", reasons.empty() ? ", as" : " and", name,
                                 bindings_.dimensions.at(name), origin_of(name));
        }
      }
      source_.fail(equation.written->where,
                   "the tensor '{}' has the shape {}, but this axis should be {}{}",
                   equation.declaration->name, shape_of(equation), extent, reasons);
    }
  }

  const Syntax& syntax_;
  const ReferenceText& source_;
  const std::map<std::string, TensorType>& tensors_;
  Bindings bindings_;
  std::map<std::string, std::string> origins_;  // This names the tensor that fixed each name.
  std::vector<Equation> equations_;
  std::int64_t work_ = 0;
};

}  // namespace

Bindings Reference::infer(const std::map<std::string, TensorType>& tensors, Bindings known) const {
  return Solver(*syntax_, tensors, std::move(known)).run();
}

}  // namespace numoracle::reference
