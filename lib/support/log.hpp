// Messages for the person at the terminal. They go to stderr; results go to stdout.
#pragma once

#include <string_view>

namespace numoracle::log {

void set_verbose(bool verbose);

void debug(std::string_view message);
void info(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);

}  // namespace numoracle::log
