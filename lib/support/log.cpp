#include "support/log.hpp"

#include <atomic>
#include <cstdio>
#include <string>

namespace numoracle::log {
namespace {

std::atomic<bool> shows_debug = false;

// One call writes the whole line, so the lines of several threads do not mix.
void write_line(std::string_view prefix, std::string_view message) {
  const std::string line = std::string(prefix).append(message).append("\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace

void set_verbose(bool verbose) {
  shows_debug = verbose;
}

void debug(std::string_view message) {
  if (shows_debug) {
    write_line("", message);
  }
}

void info(std::string_view message) {
  write_line("", message);
}

void warn(std::string_view message) {
  write_line("warning: ", message);
}

void error(std::string_view message) {
  write_line("error: ", message);
}

}  // namespace numoracle::log
