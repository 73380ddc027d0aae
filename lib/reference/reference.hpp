// Turns the text of a `.ref` file into a program.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.hpp"

namespace numoracle::reference {

struct Syntax;

// These are the values of what a reference leaves open.
struct Bindings {
  std::map<std::string, Format> types;
  std::map<std::string, std::int64_t> dimensions;
  std::map<std::string, double> scalars;
  std::map<std::string, Format>
      formats;  // A tensor that is named here has this format, not its type's.
};

struct Declaration {
  std::string name;
  bool is_output = false;
  bool is_scalar = false;  // It is an input that was declared without a shape.
  bool has_default = false;
  std::string type;  // This is as written: a format, or a type name such as "T".
  std::size_t rank = 0;
  std::optional<double> fill;  // A tensor input that is not given may hold this everywhere.
  // This is the one dimension that the first extent depends on, if no later extent of any
  // declaration does. It can then stand for several axes.
  std::string leading_dimension;
  bool leads_plainly = false;  // The first extent is just that dimension.
};

struct TensorType {
  Format format;
  Shape shape;
  Shape given = shape;  // Errors show this, which is the shape in which the user has the tensor.
};

// A site is a place where a kernel rounds either every element or none.
struct Site {
  int line = 0;
  std::string format;  // This is as written: a format, or a type name.
};

// Each choice but the first is named for the function that then stands in the site's place.
enum class SiteChoice { skip, cast, maybe, allow };

// Every error is an InputError with the file, line, column and a caret.
class Reference {
 public:
  static Reference parse(std::string_view text, std::string file);

  // Takes a path, or "std:NAME".
  static Reference load(const std::string& name);

  const std::string& file() const;
  const std::string& text() const;
  std::vector<Declaration> declarations() const;

  // Gives the names that the declarations leave open, such as {"T"} and {"M", "N"}.
  std::vector<std::string> type_names() const;
  std::vector<std::string> dimension_names() const;

  // Adds to `known` the types and dimensions that these declared tensors imply, and fails if they
  // contradict it or each other.
  Bindings infer(const std::map<std::string, TensorType>& tensors, Bindings known) const;

  // Any site that is still open is read as `maybe`.
  ir::Program bind(const Bindings& bindings) const;

  const std::vector<Site>& sites() const;

  // Gives the reference whose text has one choice written out for each site.
  Reference pinned(const std::vector<SiteChoice>& choices) const;

 private:
  std::shared_ptr<const Syntax> syntax_;
};

// Lists the NAME of each "std:NAME", sorted.
std::vector<std::string> standard_names();

// Evaluates an integer or real expression on named values, for launch sizes and scalar arguments:
// the language's arithmetic, with ceil_div, min, max, next_pow2 and sqrt. `sizeof(T)` reads
// values["sizeof(T)"].
double evaluate_scalar(std::string_view expression, const std::map<std::string, double>& values);

}  // namespace numoracle::reference
