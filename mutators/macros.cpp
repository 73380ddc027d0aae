#include "mutators/macros.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>
#include <tuple>

#include "mutators/edits.hpp"
#include "mutators/unfolded.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"

namespace numoracle::mutators {
namespace {

// Each level costs one more reading.
constexpr int most_levels = 6;

using UnfoldedFiles = std::map<std::string, UnfoldedFile>;

// An inner use waits for the next level, since its text may hold commas.
std::vector<const Expansion*> uses_to_unfold(const SourceFile& file, const Reading& reading,
                                             const std::set<std::string>& hiding) {
  const auto hides_sites = [&](const Expansion& use) {
    return hiding.contains(use.name) &&
           std::ranges::any_of(reading.functions, [&](const FunctionTree& function) {
             const Span& span = function.span;
             return span.file == &file && span.begin < use.end && use.begin <= span.end;
           });
  };
  std::vector<const Expansion*> uses;
  for (const Expansion& use : file.expansions) {
    const auto is_hiding_part = [&](const Expansion& inner) {
      return use.begin <= inner.begin && inner.end <= use.end && hides_sites(inner);
    };
    if (use.of_project && std::ranges::any_of(file.expansions, is_hiding_part)) {
      uses.push_back(&use);
    }
  }
  std::ranges::sort(uses, {}, &Expansion::begin);
  std::vector<const Expansion*> outermost;
  for (const Expansion* use : uses) {
    if (outermost.empty() || outermost.back()->end <= use->begin) {
      outermost.push_back(use);
    }
  }
  return outermost;
}

bool unfold_one_level(const Reading& reading, const edit::RawEdits& raw, UnfoldedFiles& files) {
  std::set<std::string> hiding;
  for (const edit::HiddenEdit& hidden : raw.hidden) {
    hiding.insert(hidden.macro);
  }
  bool changed = false;
  for (const SourceFile& file : reading.files) {
    if (const auto uses = uses_to_unfold(file, reading, hiding); !uses.empty()) {
      changed |= files.try_emplace(file.name, file.text).first->second.unfold(file, uses);
    }
  }
  return changed;
}

// The preprocessor expands an argument before it puts it in, and a few macros count on that. Text
// that was written out is trusted only if it reads as the same code.
bool reads_alike(const Reading& one, const Reading& other) {
  const auto is_same_node = [](const SyntaxNode& a, const SyntaxNode& b) {
    const auto is_number = [](const SyntaxNode& node) {
      return node.constant && !std::isnan(*node.constant);
    };
    return a.kind == b.kind && a.type == b.type && (a.is(Kind::member) || a.name == b.name) &&
           (!is_number(a) || !is_number(b) || a.constant == b.constant);
  };
  const auto is_same_function = [&](const FunctionTree& a, const FunctionTree& b) {
    return a.name == b.name && std::ranges::equal(a.nodes, b.nodes, is_same_node);
  };
  return std::ranges::equal(one.functions, other.functions, is_same_function);
}

// The id that the second reading gave may be one that the first has given to another edit.
void add_folded(edit::RawEdit found, const UnfoldedFiles& files, std::set<std::string>& ids,
                edit::RawEdits& raw) {
  const auto file = files.find(found.edit.file);
  const std::optional<edit::Edit> folded =
      file == files.end() || found.edit.role != edit::Role::mutant
          ? std::nullopt
          : file->second.folded(found.edit);
  if (!folded) {
    return;
  }
  found.edit = *folded;
  std::string& id = found.edit.id;
  const std::size_t start = id.rfind('-') + 1;
  do {
    id.replace(start, id.size(), digest(id.substr(start)), 0, id.size() - start);
  } while (!ids.insert(id).second);
  const auto site = [](const edit::RawEdit& one) {
    return std::tie(one.edit.file, one.edit.begin.line, one.edit.begin.column);
  };
  const auto place = std::ranges::upper_bound(raw.edits, site(found), {}, site);
  raw.edits.insert(place, std::move(found));
}

}  // namespace

void add_edits_in_macros(const compile::AnalysisRequest& request, const Reading& reading,
                         edit::RawEdits& raw) {
  UnfoldedFiles files;
  std::unique_ptr<Reading> deepest;
  edit::RawEdits found{.hidden = raw.hidden};
  for (int level = 0; level < most_levels; ++level) {
    UnfoldedFiles further = files;
    if (!unfold_one_level(deepest ? *deepest : reading, found, further)) {
      break;
    }
    auto next = std::make_unique<Reading>();
    for (const auto& [name, file] : further) {
      next->replaced[name] = file.text();
    }
    try {
      read_kernels(request, *next);
    } catch (const InputError&) {
      break;  // The sites stay hidden, and the report says so.
    }
    const auto is_replaced = [&](const SourceFile& file) {
      return !further.contains(file.name) || further.at(file.name).text() == file.text;
    };
    if (!std::ranges::all_of(next->files, is_replaced) || !reads_alike(reading, *next)) {
      break;
    }
    files = std::move(further);
    deepest = std::move(next);
    found = find_edits(request, *deepest);
  }
  if (!deepest) {
    return;
  }
  raw.hidden = std::move(found.hidden);
  std::set<std::string> ids;
  for (const edit::RawEdit& known : raw.edits) {
    ids.insert(known.edit.id);
  }
  for (edit::RawEdit& edit : found.edits) {
    add_folded(std::move(edit), files, ids, raw);
  }
}

}  // namespace numoracle::mutators
