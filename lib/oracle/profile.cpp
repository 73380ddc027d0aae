#include "oracle/profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/embedded.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle {
EmbeddedFiles embedded_profiles();
}

namespace numoracle::oracle {
namespace {

constexpr std::string_view default_name = "nvidia";
constexpr std::string_view extension = ".json";

struct ErrorTerm {
  const char* key;
  double FunctionError::* member;
};

constexpr std::array terms{
    ErrorTerm{"ulp", &FunctionError::ulp},
    ErrorTerm{"ulp_per_unit", &FunctionError::ulp_per_unit},
    ErrorTerm{"relative", &FunctionError::relative},
    ErrorTerm{"absolute", &FunctionError::absolute},
    ErrorTerm{"absolute_per_unit", &FunctionError::absolute_per_unit},
};

FunctionError read_error(const json::Value& entry) {
  std::vector<std::string> keys;
  FunctionError error;
  for (const ErrorTerm& term : terms) {
    keys.emplace_back(term.key);
    if (const json::Value* value = entry.find(term.key)) {
      error.*term.member = value->number();
      if (error.*term.member < 0) {
        value->fail("an error bound cannot be negative");
      }
    }
  }
  entry.allow_keys(keys);
  return error;
}

// `known` is empty while the default profile itself is read.
void read_errors(const json::Value* entries, const std::vector<std::string>& known,
                 FunctionErrors& errors) {
  if (entries == nullptr) {
    return;
  }
  if (!known.empty()) {
    entries->allow_keys(known);
  }
  for (const auto& [name, entry] : entries->object()) {
    errors[name] = read_error(entry);
  }
}

void read_libraries(const json::Value& functions, Profile& profile) {
  std::vector<std::string> known;
  for (const auto& entry : profile.libraries[Format::f32].precise) {
    known.push_back(entry.first);
  }
  functions.allow_keys({"f64", "f32", "f16", "bf16"});
  for (const auto& [format, entries] : functions.object()) {
    entries.allow_keys({"precise", "fast"});
    Library& library = profile.libraries[*parse_format(format)];
    read_errors(entries.find("precise"), known, library.precise);
    read_errors(entries.find("fast"), known, library.fast);
  }
}

int read_count(const json::Value& value, int most) {
  if (value.integer() < 1 || value.integer() > most) {
    value.fail(fmt::format("expected a whole number from 1 to {}", most));
  }
  return static_cast<int>(value.integer());
}

void read_tensor_cores(const json::Value& formats, Profile& profile) {
  formats.allow_keys({"tf32", "f16", "bf16", "e4m3", "e5m2"});
  for (const auto& [format, entries] : formats.object()) {
    std::vector<TensorCore> models;
    for (const json::Value& entry : entries.array()) {
      entry.allow_keys({"block", "fraction_bits", "result_bits"});
      models.push_back({.block = read_count(entry.at("block"), 1024),
                        .fraction_bits = read_count(entry.at("fraction_bits"), 64),
                        .result_bits = read_count(entry.at("result_bits"), 64)});
    }
    if (models.empty()) {
      entries.fail("expected at least one tensor-core model");
    }
    profile.tensor_cores[*parse_format(format)] = std::move(models);
  }
}

std::shared_ptr<const Profile> read_over(const json::Value& document, Profile profile) {
  if (document.at("format").integer() != profile_format) {
    document.at("format").fail(
        fmt::format("this numoracle reads profiles of format {}", profile_format));
  }
  document.allow_keys(
      {"format", "name", "description", "fast_math_flushes", "functions", "tensor_cores"});
  profile.name = document.at("name").string();
  const json::Value* description = document.find("description");
  profile.description = description != nullptr ? description->string() : "";
  if (const json::Value* flushes = document.find("fast_math_flushes")) {
    profile.fast_math_flushes = flushes->boolean();
  }
  if (const json::Value* functions = document.find("functions")) {
    read_libraries(*functions, profile);
  }
  if (const json::Value* tensor_cores = document.find("tensor_cores")) {
    read_tensor_cores(*tensor_cores, profile);
  }
  return std::make_shared<const Profile>(std::move(profile));
}

std::string name_of_file(const EmbeddedFile& file) {
  return std::string(file.name.substr(0, file.name.size() - extension.size()));
}

// The result is null if there is no profile of that name.
json::Value built_in_document(std::string_view name) {
  for (const EmbeddedFile& file : embedded_profiles()) {
    if (name_of_file(file) == name) {
      return json::parse(file.contents, file.name);
    }
  }
  return {};
}

json::Value errors_to_json(const FunctionErrors& errors) {
  json::Object entries;
  for (const auto& [name, error] : errors) {
    json::Object entry;
    for (const ErrorTerm& term : terms) {
      if (error.*term.member != 0) {
        entry.emplace_back(term.key, error.*term.member);
      }
    }
    entries.emplace_back(name, std::move(entry));
  }
  return entries;
}

void widen(FunctionError& error, const FunctionErrors& errors, std::string_view function) {
  if (const auto found = errors.find(function); found != errors.end()) {
    for (const ErrorTerm& term : terms) {
      error.*term.member = std::max(error.*term.member, found->second.*term.member);
    }
  }
}

}  // namespace

FunctionError listed_error(const Profile& profile, std::string_view function, Format format,
                           ir::Math math) {
  FunctionError error;
  if (const auto library = profile.libraries.find(format); library != profile.libraries.end()) {
    widen(error, library->second.precise, function);
    if (math == ir::Math::fast) {
      widen(error, library->second.fast, function);
    }
  }
  return error;
}

std::shared_ptr<const Profile> built_in_profile(std::string_view name) {
  const json::Value document = built_in_document(name);
  return document.is_null() ? nullptr : read_profile(document);
}

std::vector<std::string> built_in_profile_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : embedded_profiles()) {
    names.push_back(name_of_file(file));
  }
  return names;
}

std::shared_ptr<const Profile> default_profile() {
  static const auto profile = read_over(built_in_document(default_name), {});
  return profile;
}

std::shared_ptr<const Profile> read_profile(const json::Value& document) {
  return read_over(document, *default_profile());
}

std::shared_ptr<const Profile> load_profile(const std::string& name) {
  if (auto profile = built_in_profile(name)) {
    return profile;
  }
  if (!file_exists(name)) {
    throw InputError("{}: there is no such file, nor built-in profile{}", name,
                     suggestion(name, built_in_profile_names()));
  }
  return read_profile(json::parse(read_text(name), name));
}

json::Value to_json(const Profile& profile) {
  json::Object functions;
  for (const auto& [format, library] : profile.libraries) {
    functions.emplace_back(name_of(format),
                           json::Object{{"precise", errors_to_json(library.precise)},
                                        {"fast", errors_to_json(library.fast)}});
  }
  json::Object tensor_cores;
  for (const auto& [format, models] : profile.tensor_cores) {
    json::Array entries;
    for (const TensorCore& model : models) {
      entries.emplace_back(json::Object{{"block", model.block},
                                        {"fraction_bits", model.fraction_bits},
                                        {"result_bits", model.result_bits}});
    }
    tensor_cores.emplace_back(name_of(format), std::move(entries));
  }
  return json::Object{
      {"format", profile_format},           {"name", profile.name},
      {"description", profile.description}, {"fast_math_flushes", profile.fast_math_flushes},
      {"functions", std::move(functions)},  {"tensor_cores", std::move(tensor_cores)}};
}

}  // namespace numoracle::oracle
