#include "edit/edit.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::edit {
namespace {

constexpr std::array<std::string_view, 3> role_names = {"original", "variant", "mutant"};

// Gives the edit's replacements in one file, first to last. An insertion comes before a replacement
// that starts at the same byte, and insertions at one byte keep their order.
std::vector<Replacement> replacements_in(const Edit& edit, const std::string& file) {
  std::vector<Replacement> found;
  for (const Replacement& replacement : edit.replacements) {
    const auto comes_later = [&](const Replacement& other) {
      return std::pair(replacement.begin, replacement.end) < std::pair(other.begin, other.end);
    };
    if (replacement.file == file) {
      found.insert(std::find_if(found.begin(), found.end(), comes_later), replacement);
    }
  }
  return found;
}

std::string edited(const std::string& file, const std::string& text, const Edit& edit) {
  std::string result;
  std::size_t done = 0;
  for (const Replacement& replacement : replacements_in(edit, file)) {
    if (replacement.begin < done || replacement.end < replacement.begin ||
        replacement.end > text.size()) {
      throw InputError("{}: edit {} does not fit the file at bytes {} to {}", file, edit.id,
                       replacement.begin, replacement.end);
    }
    result.append(text, done, replacement.begin - done);
    result += replacement.text;
    done = replacement.end;
  }
  return result.append(text, done);
}

// Gives the files that the edit touches, each once.
std::vector<std::string> files_of(const Sources& sources, const Edit& edit) {
  std::vector<std::string> files;
  for (const Replacement& replacement : edit.replacements) {
    if (!sources.contains(replacement.file)) {
      throw InputError("edit {} changes {}, which is not among the sources", edit.id,
                       replacement.file);
    }
    if (std::find(files.begin(), files.end(), replacement.file) == files.end()) {
      files.push_back(replacement.file);
    }
  }
  return files;
}

std::string diff_line(char sign, std::string_view line) {
  const std::size_t last = line.find_last_not_of(" \t\r");
  return last == std::string_view::npos ? "" : sign + std::string(line.substr(0, last + 1)) + '\n';
}

// Edits keep line numbers, so lines are compared in place.
std::string diff_text(const std::string& before, const std::string& after) {
  std::vector<std::string> old_lines = split(before, '\n');
  std::vector<std::string> new_lines = split(after, '\n');
  const std::size_t count = std::max(old_lines.size(), new_lines.size()) + 1;
  old_lines.resize(count);
  new_lines.resize(count);

  std::string result;
  std::string added;  // Added lines are held back to the end of a run of changed lines.
  for (std::size_t line = 0; line < count; ++line) {
    if (old_lines[line] == new_lines[line]) {
      result += added;
      added.clear();
    } else {
      result += diff_line('-', old_lines[line]);
      added += diff_line('+', new_lines[line]);
    }
  }
  return result;
}

std::size_t offset_from_json(const json::Value& value) {
  if (value.integer() < 0) {
    value.fail("an offset cannot be negative");
  }
  return static_cast<std::size_t>(value.integer());
}

Role role_from_json(const json::Value& value) {
  const auto* found = std::find(role_names.begin(), role_names.end(), value.string());
  if (found == role_names.end()) {
    value.fail("expected original, variant or mutant");
  }
  return static_cast<Role>(found - role_names.begin());
}

}  // namespace

bool is_made_by(const Edit& edit, std::string_view name) {
  return name == edit.operator_name || name == edit.family;
}

Sources apply(Sources sources, const Edit& edit) {
  for (const std::string& file : files_of(sources, edit)) {
    sources[file] = edited(file, sources[file], edit);
  }
  return sources;
}

std::string diff(const Sources& sources, const Edit& edit) {
  std::string result;
  for (const std::string& file : files_of(sources, edit)) {
    result += diff_text(sources.at(file), edited(file, sources.at(file), edit));
  }
  for (const std::string& flag : edit.flags) {
    result += diff_line('+', "// compiled with " + flag);
  }
  return result;
}

json::Value to_json(Position position) {
  return json::Array{position.line, position.column};
}

Position position_from_json(const json::Value& value) {
  const json::Array& parts = value.array();
  if (parts.size() != 2) {
    value.fail("expected a line and a column");
  }
  return {static_cast<int>(parts[0].integer()), static_cast<int>(parts[1].integer())};
}

Sources sources_from_json(const json::Value& value) {
  Sources sources;
  for (const auto& [file, text] : value.object()) {
    sources[file] = text.string();
  }
  return sources;
}

json::Value to_json(const Edit& edit) {
  json::Array replacements;
  for (const Replacement& replacement : edit.replacements) {
    replacements.emplace_back(json::Object{{"file", replacement.file},
                                           {"begin", replacement.begin},
                                           {"end", replacement.end},
                                           {"text", replacement.text}});
  }
  json::Value value = json::Object{{"id", edit.id},
                                   {"role", role_names.at(static_cast<std::size_t>(edit.role))},
                                   {"family", edit.family},
                                   {"operator", edit.operator_name},
                                   {"description", edit.description},
                                   {"function", edit.function},
                                   {"file", edit.file},
                                   {"begin", to_json(edit.begin)},
                                   {"end", to_json(edit.end)},
                                   {"replacements", std::move(replacements)},
                                   {"flags", edit.flags}};
  if (edit.suppressed) {
    value.set("suppressed", *edit.suppressed);
  }
  return value;
}

Edit edit_from_json(const json::Value& value) {
  Edit edit;
  edit.id = value.at("id").string();
  edit.role = role_from_json(value.at("role"));
  edit.family = value.at("family").string();
  edit.operator_name = value.at("operator").string();
  edit.description = value.at("description").string();
  edit.function = value.at("function").string();
  edit.file = value.at("file").string();
  edit.begin = position_from_json(value.at("begin"));
  edit.end = position_from_json(value.at("end"));
  for (const json::Value& item : value.at("replacements").array()) {
    edit.replacements.push_back({item.at("file").string(), offset_from_json(item.at("begin")),
                                 offset_from_json(item.at("end")), item.at("text").string()});
  }
  edit.flags = value.at("flags").strings();
  if (const json::Value* reason = value.find("suppressed")) {
    edit.suppressed = reason->string();
  }
  return edit;
}

json::Value to_json(const std::vector<Edit>& edits) {
  json::Array list;
  for (const Edit& edit : edits) {
    list.push_back(to_json(edit));
  }
  return list;
}

std::vector<Edit> edits_from_json(const json::Value& value) {
  std::vector<Edit> edits;
  for (const json::Value& edit : value.array()) {
    edits.push_back(edit_from_json(edit));
  }
  return edits;
}

}  // namespace numoracle::edit
