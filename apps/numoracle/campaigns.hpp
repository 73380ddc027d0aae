// What the commands that work on campaigns have in common.
#pragma once

#include "campaign/bundle.hpp"
#include "campaign/machine.hpp"
#include "command.hpp"
#include "store/store.hpp"

namespace numoracle::app {

// `own`, then the options that open_cache() and open_campaign() read, or those of find_machine().
std::vector<Option> with_campaign_options(std::vector<Option> own);
std::vector<Option> with_machine_options(std::vector<Option> own);

store::Cache open_cache(const Arguments& arguments);
campaign::Bundle open_campaign(const Arguments& arguments);
campaign::Machine find_machine(const Arguments& arguments, const config::Config& config);

}  // namespace numoracle::app
