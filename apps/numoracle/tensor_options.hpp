// The options of the commands that take a reference and tensor files.
#pragma once

#include "check/request.hpp"
#include "command.hpp"

namespace numoracle::app {

// The shared options, then `own`.
std::vector<Option> tensor_options(const std::vector<Option>& own = {});

check::Request read_request(const Arguments& arguments);

}  // namespace numoracle::app
