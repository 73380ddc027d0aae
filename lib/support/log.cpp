#include "support/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace numoracle::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("numoracle", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  return instance;
}

void write_line(spdlog::level::level_enum level, std::string_view prefix,
                std::string_view message) {
  const std::string line = std::string(prefix).append(message);
  logger().log(level, spdlog::string_view_t(line));
}

}  // namespace

void set_verbose(bool verbose) {
  logger().set_level(verbose ? spdlog::level::debug : spdlog::level::info);
}

void debug(std::string_view message) {
  write_line(spdlog::level::debug, "", message);
}

void info(std::string_view message) {
  write_line(spdlog::level::info, "", message);
}

void warn(std::string_view message) {
  write_line(spdlog::level::warn, "warning: ", message);
}

void error(std::string_view message) {
  write_line(spdlog::level::err, "error: ", message);
}

}  // namespace numoracle::log
