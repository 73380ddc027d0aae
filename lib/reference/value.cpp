#include "reference/value.hpp"

#include <algorithm>
#include <cmath>

namespace numoracle::reference {
namespace {

[[noreturn]] void refuse(const ReferenceText& source, const Evaluated& value,
                         std::string_view wanted) {
  std::string found = "None";
  if (value.kind == Evaluated::Kind::term) {
    found = value.term.known ? fmt::format("{}", *value.term.known) : "a tensor";
  } else if (value.kind == Evaluated::Kind::format) {
    found = fmt::format("the format {}", name_of(value.format));
  } else if (value.kind == Evaluated::Kind::word) {
    found = fmt::format("the word '{}'", value.word);
  } else if (value.kind == Evaluated::Kind::tuple) {
    found = fmt::format("{} values", value.items.size());
  } else if (value.kind == Evaluated::Kind::packed) {
    found = "packed codes, which only an output can take";
  }
  source.fail(value.where, "expected {}, but found {}", wanted, found);
}

}  // namespace

Evaluated Evaluated::of_word(std::string word) {
  Evaluated value;
  value.kind = Kind::word;
  value.word = std::move(word);
  return value;
}

Evaluated Evaluated::of_items(std::vector<Evaluated> items) {
  Evaluated value;
  value.kind = Kind::tuple;
  value.items = std::move(items);
  return value;
}

Term Evaluated::as_term(const ReferenceText& source) const {
  if (kind != Kind::term) {
    refuse(source, *this, "a tensor or a number");
  }
  return term;
}

Term Evaluated::as_tensor(Graph& graph) const {
  const auto is_number = [&](const Evaluated& item) {
    return item.kind == Kind::term && graph.rank(item.term) == 0;
  };
  if (items.empty() || !std::ranges::all_of(items, is_number)) {
    return as_term(graph.source());
  }
  std::vector<Term> entries;
  entries.reserve(items.size());
  for (const Evaluated& item : items) {
    entries.push_back(graph.reshape(item.term, {1}));
  }
  return graph.concat(entries, 0);
}

Term Evaluated::as_indices(const ReferenceText& source) const {
  if (as_term(source).domain != Domain::integer) {
    source.fail(where, "indices must be integers; cast(x, i32) makes them");
  }
  return term;
}

Format Evaluated::as_format(const ReferenceText& source) const {
  if (kind != Kind::format) {
    refuse(source, *this, "a format");
  }
  return format;
}

double Evaluated::as_number(const ReferenceText& source) const {
  if (kind != Kind::term || !term.known) {
    refuse(source, *this, "a number made of literals, dimensions and scalar inputs");
  }
  return *term.known;
}

std::int64_t Evaluated::as_integer(const ReferenceText& source) const {
  const double number = as_number(source);
  if (number != std::floor(number) || std::abs(number) > 0x1p53) {
    refuse(source, *this, "an integer of at most 2 ** 53 (// divides integers)");
  }
  return static_cast<std::int64_t>(number);
}

Format Evaluated::as_working_format(const ReferenceText& source) const {
  if (!info(as_format(source)).is_float || info(format).bytes < 2) {
    refuse(source, *this, "f64, f32, tf32, bf16 or f16");
  }
  return format;
}

}  // namespace numoracle::reference
