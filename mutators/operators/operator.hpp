// Defines an operator, and lists them all. Each family is one file in this folder.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compile/analysis.hpp"
#include "mutators/syntax/change.hpp"
#include "mutators/syntax/patterns.hpp"

namespace numoracle::mutators {

struct Proposal {
  const SyntaxNode* site = nullptr;
  std::string description;
  Change change;
};

// What an operator may know, and where it leaves its edits.
struct Proposals {
  const ir::PlanFacts& plan;
  const std::vector<std::string>& flags;  // The kernel is compiled with these.
  bool first_function = false;  // Edits of the whole build are made at the first function's root.
  std::vector<Proposal> list;

  void add(const SyntaxNode& site, std::string description, Change change);

  // An operator asks this before it proposes an edit, in place of leaving it to edit::select(). Two
  // operators may make one edit, and which of them keeps it, and so its id, follows from the
  // answer.
  bool permits(const edit::Departure& departure) const;

  bool has_flag(std::string_view part) const;
};

struct Operator {
  std::string_view name;
  std::string_view summary;
  void (*visit)(const SyntaxNode& node, Proposals& out);  // It is called on every node.
};

struct Family {
  std::string_view name;
  edit::Role role;
  std::span<const Operator> operators;
};

// Where two operators make the same edit, the earlier one keeps it.
std::span<const Family> families();

// The names of every family and operator of this role.
std::vector<std::string> operator_names(edit::Role role);

Family scale_family();
Family precision_family();
Family conversion_family();
Family math_family();
Family stability_family();
Family constant_family();
Family bounds_family();
Family parallel_family();
Family classic_family();
Family variant_family();

// The pattern that rounds @ to a format, by a function of prelude/helpers.cuh.
std::string rounding(Format format, std::string_view direction = "nearest");

}  // namespace numoracle::mutators
