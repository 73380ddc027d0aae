// What the commands that work on campaigns have in common.
#pragma once

#include "campaign/bundle.hpp"
#include "campaign/host.hpp"
#include "command.hpp"
#include "store/store.hpp"

namespace numoracle::app {

// Each adds to `own` the options that open_cache() and open_campaign() read, or find_host().
std::vector<Option> with_campaign_options(std::vector<Option> own);
std::vector<Option> with_host_options(std::vector<Option> own);

// with_host_options() includes this one.
Option architecture_option();
Option regions_only_option();
int read_architecture(const Arguments& arguments);

store::Cache open_cache(const Arguments& arguments);
campaign::Bundle open_campaign(const Arguments& arguments,
                               const campaign::AnalysisOptions& options);
campaign::Host find_host(const Arguments& arguments);

}  // namespace numoracle::app
