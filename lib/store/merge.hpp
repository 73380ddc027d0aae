// Puts the shards of one campaign together.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace numoracle::store {

// Throws InputError unless the folders hold every shard of one campaign, each once and ended. If
// `bundle` names a file, the bundle that each shard kept must have the same bytes.
void check_shards(const std::vector<std::string>& folders,
                  const std::optional<std::string>& bundle);

// Writes the shards' results to `merged`, which is the store of the folder `out`.
void merge_shards(const std::vector<std::string>& folders, const std::string& out, Store& merged);

}  // namespace numoracle::store
