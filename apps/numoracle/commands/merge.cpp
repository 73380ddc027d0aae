// numoracle merge: the shards of a campaign as one result.
#include "store/merge.hpp"
#include "campaigns.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace numoracle::app {
namespace {

Exit merge(const Arguments& arguments) {
  const std::string out = arguments.text("--out");
  const std::vector<std::string>& shards = arguments.all("DIR");
  for (const std::string& shard : shards) {
    if (absolute_path(shard + "/") == absolute_path(out + "/")) {
      throw InputError("--out {} is one of the shards; choose another folder", out);
    }
  }
  store::check_shards(shards);
  store::Store store(out, store::Store::Access::write);
  store::merge_shards(shards, out, store);
  return conclude(store, out);
}

const Registration merge_command({
    "merge",
    "Put the shards of a campaign together, and score them",
    {
        {"DIR", "The output folder of each shard", Option::Count::at_least_one},
        {"--out", "The folder for the whole result", Option::Count::required},
    },
    merge,
});

}  // namespace
}  // namespace numoracle::app
