// numoracle bundle: all of a campaign that needs libclang, in one portable file.
#include "campaigns.hpp"
#include "report/layout.hpp"
#include "support/error.hpp"
#include "support/log.hpp"

namespace numoracle::app {
namespace {

Exit bundle(const Arguments& arguments) {
  const std::string out = arguments.text("--out");
  const campaign::Bundle made = open_campaign(arguments, {read_architecture(arguments)});
  campaign::write_bundle(made, out);
  log::info(
      fmt::format("wrote {}, with {}", out, report::counted(std::ssize(made.analyses), "subject")));
  return Exit::success;
}

const Registration bundle_command({
    "bundle",
    "Put a campaign and its mutants in one file that runs without libclang",
    with_campaign_options({{"--out", "The file to write", Option::Count::required},
                           architecture_option()}),
    bundle,
});

}  // namespace
}  // namespace numoracle::app
