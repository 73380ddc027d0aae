// numoracle merge: the shards of a campaign as one result.
#include "store/merge.hpp"
#include "output_folder.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace numoracle::app {
namespace {

Exit merge(const Arguments& arguments) {
  const std::string out = arguments.text("--out");
  const std::vector<std::string>& shards = arguments.all("DIR");
  for (const std::string& shard : shards) {
    if (same_file(shard, out)) {
      throw InputError("--out {} is one of the shards; choose another folder", out);
    }
  }
  OutputFolder output(out);
  store::check_shards(
      shards, arguments.has("--bundle") ? std::optional(arguments.text("--bundle")) : std::nullopt);
  store::merge_shards(shards, out, output.store());
  return output.conclude();
}

const Registration merge_command({
    "merge",
    "Put the shards of a campaign together, and score them",
    {
        {"DIR", "The output folder of each shard", Option::Count::at_least_one},
        {"--out", "The folder for the whole result", Option::Count::required},
        {"--bundle", "Refuse a shard that did not run this bundle"},
    },
    merge,
});

}  // namespace
}  // namespace numoracle::app
