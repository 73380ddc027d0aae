// The shards of one campaign, put together.
#pragma once

#include <string>
#include <vector>

#include "store/store.hpp"

namespace numoracle::store {

// Throws InputError unless the folders hold every shard of one campaign, each once and ended.
void check_shards(const std::vector<std::string>& folders);

// Writes the shards' results to `merged`, which is the store of the folder `out`.
void merge_shards(const std::vector<std::string>& folders, const std::string& out, Store& merged);

}  // namespace numoracle::store
