// The implementations that a kernel's config names, and the choice of its mutants.
#pragma once

#include "config/config.hpp"

namespace numoracle::config {

// The keys that describe an implementation, and so those that a variant may replace.
const std::vector<std::string>& implementation_keys();

std::vector<Implementation> read_implementations(const json::Value& kernel);
std::optional<score::ChangeFacts> read_change(const json::Value& kernel);
MutantChoice read_mutant_choice(const json::Value& kernel,
                                const std::vector<std::string>& operators);

// A name that is safe in ids and file names.
const std::string& read_name(const json::Value& value);

// The file that holds an implementation's code.
std::string source_path(const json::Value& settings);

}  // namespace numoracle::config
