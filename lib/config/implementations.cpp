#include "config/implementations.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::config {
namespace {

// A variant's "values" add to the kernel's; its other keys replace them.
json::Value overlay(json::Value settings, const json::Value& own, const std::string& extra_key) {
  std::vector<std::string> keys = implementation_keys();
  keys.push_back(extra_key);
  own.allow_keys(keys);
  for (const auto& [key, value] : own.object()) {
    if (key == "values" && settings.find(key) != nullptr) {
      json::Value values = settings.at(key);
      for (const auto& [name, number] : value.object()) {
        values.set(name, number);
      }
      settings.set(key, values);
    } else if (key != "name") {
      settings.set(key, value);
    }
  }
  return settings;
}

void add_varied(const json::Value& kernel, const json::Value& vary,
                std::vector<Implementation>& implementations) {
  for (const auto& [name, choices] : vary.object()) {
    const json::Value* values = kernel.find("values");
    if (values == nullptr || values->find(name) == nullptr) {
      choices.fail(fmt::format("'{}' can vary only if \"values\" gives its usual value", name));
    }
    for (const json::Value& choice : choices.array()) {
      const json::Value own = json::Object{{"values", json::Object{{name, choice}}}};
      implementations.push_back(
          {Implementation::Role::variant,
           name + "=" + (choice.is_string() ? choice.string() : choice.dump()),
           overlay(kernel, own, "name")});
    }
  }
}

// "12", "10-40" or "common.cuh:7-9".
compile::LineRange read_line_range(const json::Value& value) {
  const std::string text = value.is_string() ? value.string() : value.dump();
  const std::size_t colon = text.rfind(':');
  compile::LineRange range{.file = colon == text.npos ? "" : text.substr(0, colon)};
  const char* end = text.data() + text.size();
  const char* at = std::from_chars(text.data() + (colon + 1), end, range.first).ptr;
  range.last = range.first;
  if (at != end && *at == '-' && at + 1 != end) {
    at = std::from_chars(at + 1, end, range.last).ptr;
  }
  if (at != end || range.first < 1 || range.last < range.first) {
    value.fail(
        fmt::format(R"(expected lines such as "10-40" or "common.cuh:7", found {})", value.dump()));
  }
  return range;
}

// A key that is passed over would have the user believe that it was tested.
void refuse_keys_of_other_language(const Implementation& implementation) {
  for (const std::string& key : implementation_keys()) {
    const json::Value* value = implementation.settings.find(key);
    const bool is_for_python = key == "python" || key == "options";
    if (value != nullptr && key != "values" && is_for_python != implementation.is_python()) {
      value->fail(
          fmt::format("'{}' is for {} kernels only", key, is_for_python ? "Python" : "CUDA"));
    }
  }
}

}  // namespace

const std::vector<std::string>& implementation_keys() {
  static const std::vector<std::string> keys{
      "source", "launch",           "values",       "buffers",    "include", "defines",
      "flags",  "compile_commands", "architecture", "type_names", "python",  "options"};
  return keys;
}

std::vector<Implementation> read_implementations(const json::Value& kernel) {
  using Role = Implementation::Role;
  if (kernel.find("python") != nullptr && kernel.find("source") != nullptr) {
    kernel.at("python").fail("a kernel has either 'source' or 'python', not both");
  }
  std::vector<Implementation> implementations{{Role::original, "original", kernel}};
  refuse_keys_of_other_language(implementations.front());
  if (const json::Value* variants = kernel.find("variants")) {
    for (const json::Value& variant : variants->array()) {
      implementations.push_back(
          {Role::variant, read_name(variant.at("name")), overlay(kernel, variant, "name")});
    }
  }
  if (const json::Value* vary = kernel.find("vary")) {
    add_varied(kernel, *vary, implementations);
  }
  if (const json::Value* before = kernel.find("before")) {
    implementations.push_back({Role::before, "before", overlay(kernel, *before, "revision")});
  }
  for (const Implementation& implementation : implementations) {
    if (std::ranges::count(implementations, implementation.name, &Implementation::name) > 1) {
      kernel.fail(
          fmt::format("the variant name '{}' is taken; choose another", implementation.name));
    }
  }
  return implementations;
}

std::optional<score::ChangeFacts> read_change(const json::Value& kernel) {
  const json::Value* label = kernel.find("change");
  const json::Value* expect = kernel.find("expect");
  if (kernel.find("before") == nullptr) {
    if (const json::Value* stray = label != nullptr ? label : expect) {
      stray->fail("this describes a change, so the kernel needs the key 'before'");
    }
    return std::nullopt;
  }
  score::ChangeFacts change{.label = label != nullptr ? label->string() : ""};
  if (expect != nullptr) {
    const auto found = std::ranges::find(score::change_result_names, expect->string());
    if (found == score::change_result_names.end()) {
      expect->fail(fmt::format("unknown result '{}'{}", expect->string(),
                               suggestion(expect->string(), score::change_result_names)));
    }
    change.expected = static_cast<score::ChangeResult>(found - score::change_result_names.begin());
  }
  return change;
}

MutantChoice read_mutant_choice(const json::Value& kernel,
                                const std::vector<std::string>& operators) {
  MutantChoice choice{.operators = operators};
  const json::Value* mutate = kernel.find("mutate");
  if (mutate == nullptr || mutate->is_boolean()) {
    choice.enabled = mutate != nullptr ? mutate->boolean() : kernel.find("before") == nullptr;
    return choice;
  }
  mutate->allow_keys({"operators", "functions", "lines"});
  if (const json::Value* own = mutate->find("operators")) {
    choice.operators = own->strings();
  }
  if (const json::Value* functions = mutate->find("functions")) {
    choice.functions = functions->strings();
  }
  if (const json::Value* lines = mutate->find("lines")) {
    for (const json::Value& range : lines->array()) {
      choice.lines.push_back(read_line_range(range));
    }
  }
  return choice;
}

const std::string& read_name(const json::Value& value) {
  const std::string& name = value.string();
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter >= 0x80;
  };
  constexpr std::size_t longest = 100;
  if (name.empty() || name.size() > longest || name[0] == '-' ||
      !std::ranges::all_of(name, allowed)) {
    value.fail(fmt::format("a name has 1 to {} letters, digits, '_' and '-'", longest));
  }
  return name;
}

std::string source_path(const json::Value& settings) {
  if (const json::Value* entry = settings.find("python")) {
    const std::size_t colon = entry->string().rfind(':');
    if (colon == std::string::npos) {
      entry->fail("expected \"FILE.py:FUNCTION\"");
    }
    return path_beside(entry->file(), entry->string().substr(0, colon));
  }
  return path_of(settings.at("source"));
}

}  // namespace numoracle::config
