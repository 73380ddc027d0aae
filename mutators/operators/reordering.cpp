#include "mutators/operators/reordering.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <optional>
#include <vector>

#include "mutators/operators/last_bits.hpp"

namespace numoracle::mutators {
namespace {

// This is `for (int counter = start; counter OP bound; step)`, whose body only reads the counter.
struct CountedLoop {
  const SyntaxNode* counter = nullptr;
  const SyntaxNode* start = nullptr;
  const SyntaxNode* condition = nullptr;
  const SyntaxNode* step = nullptr;
  const SyntaxNode* body = nullptr;
  std::vector<const SyntaxNode*> reads;  // These are the counter's uses in the body.
};

bool names(const SyntaxNode& use, const SyntaxNode& declaration) {
  return without_conversions(use).declaration == &declaration;
}

std::optional<CountedLoop> counted_loop(const SyntaxNode& node) {
  const SyntaxNode* first = is_plain_for_loop(node) ? node.child(Part::start) : nullptr;
  if (first == nullptr || first->children.size() != 1) {
    return std::nullopt;
  }
  CountedLoop loop{.counter = first->is(Kind::declaration) ? first : first->children.front(),
                   .condition = node.child(Part::condition),
                   .step = node.child(Part::step),
                   .body = node.child(Part::statement)};
  const SyntaxNode& counter = *loop.counter;
  if (!counter.is(Kind::declaration) || !counter.is_integer() || counter.children.empty() ||
      loop.body == nullptr || loop.condition == nullptr || !loop.condition->is(Kind::binary) ||
      !names((*loop.condition)[0], counter) || loop.step->children.empty() ||
      !names((*loop.step)[0], counter)) {
    return std::nullopt;
  }
  loop.start = &counter[0];
  std::ranges::copy_if(counter.uses, std::back_inserter(loop.reads),
                       [&](const SyntaxNode* use) { return loop.body->span.contains(use->span); });
  const bool only_counts = counter.uses.size() == loop.reads.size() + 2 &&
                           std::ranges::all_of(loop.reads, &SyntaxNode::is_read);
  return only_counts && !loop.reads.empty() ? std::optional(loop) : std::nullopt;
}

std::vector<const SyntaxNode*> statements_of(const SyntaxNode& body) {
  return body.is(Kind::block) ? body.children : std::vector{&body};
}

std::ptrdiff_t mentions(const Span& span, std::string_view name) {
  return std::ranges::count(span.tokens(), name, &SourceToken::text);
}

// Whether the statement is `sum += term`, for a float of the function's own whose last bits are
// free. A reference, a pointer or a lambda could read the sum halfway, so none may have it.
bool adds_a_term(const SyntaxNode& statement, const Proposals& out) {
  if (!statement.is(Kind::assignment, {"+="}) || statement.part != Part::statement ||
      !statement.is_f32() || statement[0].declaration == nullptr || !out.plan.free_sums) {
    return false;
  }
  const SyntaxNode& sum = *statement[0].declaration;
  const std::span<const SourceToken> tokens = sum.span.tokens();
  const auto is_plain = [&](const SyntaxNode* use) {
    const SyntaxNode& parent = *use->parent;
    const bool binds = parent.is(Kind::declaration) && mentions(parent.span, "&") > 0;
    return &root_of(*use) == &root_of(sum) && !binds &&
           (use->is_read || (parent.is(Kind::assignment) && is_assigned(*use)));
  };
  return tokens.size() >= 2 && tokens[0].text == "float" && tokens[1].text == sum.name &&
         std::ranges::all_of(sum.uses, is_plain) &&

         std::ranges::all_of(sum.uses,
                             [&](const SyntaxNode* use) { return may_round_otherwise(*use, out); });
}

// Whether the statement is all that the loop does with a sum that outlives it. A running total that
// the loop reads is a scan, or a compensated sum, and its order is part of its meaning.
bool is_sum_over(const SyntaxNode& loop, const SyntaxNode& statement, const Proposals& out) {
  return adds_a_term(statement, out) && mentions(loop.span, statement[0].name) == 1 &&
         !loop.span.contains(statement[0].declaration->span);
}

// Whether the statement only declares variables, with values that have no effects and names that
// hide nothing in the loop's header.
bool only_declares(const SyntaxNode& statement, const Span& header) {
  if (statement.is(Kind::declaration)) {
    return statement.storage == Storage::local && mentions(header, statement.name) == 0 &&
           statement.children.size() == 1 && is_pure(statement[0]);
  }
  return statement.is(Kind::other) && !statement.children.empty() &&
         std::ranges::all_of(statement.children, [&](const SyntaxNode* child) {
           return child->is(Kind::declaration) && only_declares(*child, header);
         });
}

}  // namespace

bool is_plain_for_loop(const SyntaxNode& node) {
  return node.is(Kind::loop) && node.child(Part::step) != nullptr && node.editable &&
         expansion_at(node.span) == nullptr;
}

bool starts_a_statement(const SyntaxNode& node) {
  const SourceToken& before = node.span.file->tokens_in(0, node.span.begin).back();
  return !before.in_directive && (before.text == ";" || before.text == "{" || before.text == "}");
}

// The header stays, and the body sees the counter's values backwards. In the round that has
// `counter`, (bound - 1 - counter) / stride rounds are still to come.
void reverse_sum(const SyntaxNode& node, Proposals& out) {
  const std::optional<CountedLoop> loop = counted_loop(node);
  if (!loop || loop->condition->name != "<") {
    return;
  }
  const SyntaxNode& bound = (*loop->condition)[1];
  const bool has_stride = loop->step->is(Kind::assignment, {"+="}) && (*loop->step)[1].is_integer();
  if (!has_stride && !loop->step->is(Kind::unary, {"++"})) {
    return;
  }
  const SyntaxNode& stride = has_stride ? (*loop->step)[1] : bound;
  const Span header{node.span.file, node.span.begin, loop->body->span.begin};
  const std::vector<const SyntaxNode*> statements = statements_of(*loop->body);
  const auto adds = [&](const SyntaxNode* statement) {
    return is_sum_over(node, *statement, out) && is_pure((*statement)[1]);
  };
  const auto sum = std::ranges::find_if(statements, adds);
  if (sum == statements.end() || !bound.is_integer() || !is_pure(*loop->start) || !is_pure(bound) ||
      !is_pure(stride) || !std::ranges::all_of(statements, [&](const SyntaxNode* statement) {
        return adds(statement) || only_declares(*statement, header);
      })) {
    return;
  }
  const std::string pattern = fmt::format("decltype({0})($0 + ($1 - 1 - {0}){1})",
                                          loop->counter->name, has_stride ? " / $2 * $2" : "");
  Change change;
  for (const SyntaxNode* read : loop->reads) {
    change.replace(*read, pattern, {loop->start, &bound, &stride});
  }
  out.add(node, "add the terms of " + quote((**sum)[0]) + " backwards", change);
}

// After each term, the sum changes places with a second one.
void split_sum(const SyntaxNode& node, Proposals& out) {
  const SyntaxNode* loop = node.is(Kind::assignment) ? enclosing(node, Kind::loop) : nullptr;
  if (loop == nullptr || !is_plain_for_loop(*loop) || !starts_a_statement(*loop) ||
      !loop->span.text().ends_with('}') || mentions(loop->span, "goto") > 0 ||
      !is_sum_over(*loop, node, out)) {
    return;
  }
  const Span end{loop->span.file, loop->span.end, loop->span.end};
  out.add(node, "add the even and the odd terms of " + quote(node[0]) + " apart",
          Change()
              .insert_before(*loop, "{ float numoracle_half = 0.0f; ")
              .replace(end, fmt::format(" {} += numoracle_half; }}", node[0].name))
              .wrap(node, "(@, numoracle::exchange($0, numoracle_half))", {&node[0]}));
}

// A butterfly over the offsets 16, 8, ... 1 joins the same lanes as one over 1, 2, ... 16, and in
// both every lane ends with the same bits.
void reverse_tree(const SyntaxNode& node, Proposals& out) {
  const std::optional<CountedLoop> loop = counted_loop(node);
  if (!loop || loop->reads.size() != 1 || statements_of(*loop->body).size() != 1) {
    return;
  }
  const SyntaxNode& step = *loop->step;
  const SyntaxNode& condition = *loop->condition;
  const double widest = loop->start->constant.value_or(0);
  const bool halves = (step.is(Kind::assignment, {"/="}) && step[1].constant == 2.0) ||
                      (step.is(Kind::assignment, {">>="}) && step[1].constant == 1.0);
  const bool ends_at_one = (condition.name == ">" && condition[1].constant == 0.0) ||
                           (condition.name == ">=" && condition[1].constant == 1.0);
  const SyntaxNode& statement = *statements_of(*loop->body).front();
  if (!halves || !ends_at_one || widest < 2 || widest > 16 ||
      !std::has_single_bit(static_cast<unsigned>(widest)) || !adds_a_term(statement, out)) {
    return;
  }
  const SyntaxNode& shuffle = statement[1];
  if (shuffle.is(Kind::call, {"__shfl_xor_sync"}) && shuffle.is_library &&
      shuffle.children.size() >= 3 && same_text(shuffle[1], statement[0]) &&
      names(shuffle[2], *loop->counter)) {
    out.add(node, "add " + quote(statement[0]) + " across the nearest lanes first",
            Change().wrap(*loop->reads.front(), "($0 / @)", {loop->start}));
  }
}

}  // namespace numoracle::mutators
