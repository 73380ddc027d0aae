#include "mutators/edits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "mutators/operators/operator.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace numoracle::mutators {
namespace {

constexpr std::size_t id_digits = 7;

// Equal for edits that give the same text, whichever operator or instantiation proposed them.
std::string effect_of(const Change& change) {
  std::string effect = join(change.flags(), " ");
  for (const edit::Replacement& part : change.replacements()) {
    effect += fmt::format("\n{}:{}:{}:{}", part.file, part.begin, part.end, part.text);
  }
  return effect;
}

// What an id is made of. It holds no offset and no white space, so that it outlives edits
// elsewhere, reformatting, and other line endings.
std::string identity_of(const edit::Edit& edit, const SyntaxNode& site) {
  std::string identity = fmt::format("{}|{}|", edit.function, edit.operator_name);
  if (!edit.replacements.empty()) {
    // A loop's identity is its header, and a declaration's its name.
    const SyntaxNode* body = site.is(Kind::loop) ? site.child(Part::statement) : nullptr;
    identity +=
        Span{site.span.file, site.span.begin, body ? body->span.begin : site.span.end}.text();
  }
  std::set<std::string> texts;
  for (const edit::Replacement& part : edit.replacements) {
    texts.insert(std::string(trim(part.text)));
  }
  identity += '|' + join({texts.begin(), texts.end()}, "|");
  std::erase(identity, ' ');
  return identity;
}

// A macro that uses its argument twice yields two nodes for one text, so a change may repeat a
// replacement. One that overlaps in any other way cannot be applied.
std::optional<std::vector<edit::Replacement>> disjoint(const Change& change) {
  std::vector<edit::Replacement> parts;
  for (const edit::Replacement& part : change.replacements()) {
    const auto clash = std::ranges::find_if(parts, [&](const edit::Replacement& other) {
      return other.file == part.file && other.begin < part.end && part.begin < other.end;
    });
    if (clash == parts.end()) {
      parts.push_back(part);
    } else if (std::tie(clash->begin, clash->end) != std::tie(part.begin, part.end)) {
      return std::nullopt;
    }
  }
  return parts;
}

// A macro without parentheses can make text mean other than its tree says. That only makes one
// mutant into another, but it could make a variant wrong.
bool meets_project_macro(const SyntaxNode& site) {
  const Span& span = site.span;
  return site.type.kind != ValueType::Class::other &&
         std::ranges::any_of(span.file->expansions, [&](const Expansion& use) {
           return use.of_project && use.begin < span.end && span.begin < use.end;
         });
}

struct Candidate {
  edit::Edit edit;
  std::string identity;
  std::size_t rank = 0;  // This is its operator's place in the registry.
  std::optional<edit::Departure> permitted;
  std::set<const FunctionTree*> sources;  // The instantiations in which it was proposed.
};

class Collector {
 public:
  Collector(const compile::AnalysisRequest& request, const Reading& reading)
      : request_(request), reading_(reading) {}

  void run(const Family& family, const Operator& entry, const FunctionTree& function) {
    Proposals proposals{request_.plan, request_.flags, &function == &reading_.functions.front()};
    for (const SyntaxNode* node : subtree(function.nodes.front())) {
      if (node->span.file != nullptr) {
        entry.visit(*node, proposals);
      }
    }
    for (const Proposal& proposal : proposals.list) {
      const Span& span = proposal.site->span;
      if (span.file == nullptr) {
        continue;
      }
      const bool of_build = proposal.site->parent == nullptr;
      edit::Edit edit{.role = family.role,
                      .family = std::string(family.name),
                      .operator_name = std::string(entry.name),
                      .description = proposal.description,
                      .function = function.name,
                      .file = span.file->name,
                      .begin = span.file->position(span.begin),
                      .end = span.file->position(of_build ? span.begin : span.end)};
      add(std::move(edit), proposal, function);
    }
    ++rank_;
  }

  edit::RawEdits finish() {
    std::vector<Candidate*> ordered;
    for (auto& [effect, candidate] : permitted_) {
      const auto rival = candidates_.find(effect);
      if (rival == candidates_.end() || rival->second.edit.role == edit::Role::variant) {
        ordered.push_back(&candidate);
      }
    }
    for (auto& [effect, candidate] : candidates_) {
      if (candidate.edit.role == edit::Role::mutant || suits_every_instantiation(candidate)) {
        ordered.push_back(&candidate);
      }
    }
    std::ranges::sort(ordered, {}, [](const Candidate* candidate) {
      const edit::Edit& edit = candidate->edit;
      // The permitted edits come last, so that they change no other edit's id.
      return std::pair(candidate->permitted.has_value(),
                       std::tie(edit.file, edit.begin.line, edit.begin.column, candidate->rank,
                                candidate->identity));
    });
    std::map<std::string, int> occurrences;
    std::set<std::string> ids;
    for (Candidate* candidate : ordered) {
      const std::string hash =
          digest(fmt::format("{}|{}", candidate->identity, occurrences[candidate->identity]++));
      std::size_t digits = id_digits;
      while (!ids.insert(hash.substr(0, digits)).second) {
        ++digits;
      }
      candidate->edit.id = request_.subject + '-' + hash.substr(0, digits);
      edits_.edits.push_back({std::move(candidate->edit), candidate->permitted});
    }
    return std::move(edits_);
  }

 private:
  void add(edit::Edit edit, const Proposal& proposal, const FunctionTree& function) {
    if (const SyntaxNode* obstacle = proposal.change.obstacle()) {
      const Expansion* macro = expansion_at(obstacle->span);
      // A macro that only names a constant is edited where it is used.
      if (macro != nullptr && macro->of_project && !obstacle->constant &&
          edit.role == edit::Role::mutant && !proposal.permitted) {
        edits_.hidden.push_back({std::move(edit), macro->name});
      }
      return;
    }
    const std::optional<std::vector<edit::Replacement>> parts = disjoint(proposal.change);
    if (!parts || (edit.role == edit::Role::variant && meets_project_macro(*proposal.site))) {
      return;
    }
    edit.replacements = *parts;
    edit.flags = proposal.change.flags();
    const std::string identity = identity_of(edit, *proposal.site);
    const auto [found, added] =
        (proposal.permitted ? permitted_ : candidates_)
            .try_emplace(effect_of(proposal.change),
                         Candidate{std::move(edit), identity, rank_, proposal.permitted});
    found->second.sources.insert(&function);
  }

  // The text of a template serves all its instantiations, and a variant must harm none.
  bool suits_every_instantiation(const Candidate& candidate) const {
    const Span& text = (*candidate.sources.begin())->span;
    return candidate.edit.replacements.empty() ||
           std::ranges::all_of(reading_.functions, [&](const FunctionTree& function) {
             return function.span != text || candidate.sources.contains(&function);
           });
  }

  const compile::AnalysisRequest& request_;
  const Reading& reading_;
  std::size_t rank_ = 0;
  std::map<std::string, Candidate> candidates_;
  std::map<std::string, Candidate> permitted_;
  edit::RawEdits edits_;
};

}  // namespace

edit::RawEdits find_edits(const compile::AnalysisRequest& request, const Reading& reading) {
  Collector collector(request, reading);
  for (const Family& family : families()) {
    for (const Operator& entry : family.operators) {
      for (const FunctionTree& function : reading.functions) {
        collector.run(family, entry, function);
      }
    }
  }
  return collector.finish();
}

}  // namespace numoracle::mutators
