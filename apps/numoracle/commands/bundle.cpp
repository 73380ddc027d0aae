// numoracle bundle: all of a campaign that needs libclang, in one portable file.
#include "campaigns.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"

namespace numoracle::app {
namespace {

Exit bundle(const Arguments& arguments) {
  const std::string out = arguments.text("--out");
  const campaign::Bundle made = open_campaign(arguments);
  if (absolute_path(out) == absolute_path(made.campaign_path)) {
    throw InputError("--out {} would overwrite the campaign itself", out);
  }
  campaign::write_bundle(made, out);
  log::info(fmt::format("wrote {}, with {} subjects", out, made.analyses.size()));
  return Exit::success;
}

const Registration registration({
    "bundle",
    "Put a campaign and its mutants in one file that runs without libclang",
    with_campaign_options({{"--out", "The file to write", Option::Count::required}}),
    bundle,
});

}  // namespace
}  // namespace numoracle::app
