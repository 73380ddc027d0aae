#include "command.hpp"

#include <algorithm>
#include <charconv>

#include "support/error.hpp"

namespace numoracle::app {
namespace {

std::vector<Command>& registry() {
  static std::vector<Command> registered;
  return registered;
}

template <typename Number>
std::optional<Number> read_number(const Arguments& arguments, const std::string& name,
                                  Number lowest, Number highest, std::string_view kind) {
  if (!arguments.has(name)) {
    return std::nullopt;
  }
  const std::string text = arguments.text(name);
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool in_range = number >= lowest && number <= highest;
  if (error != std::errc() || end != text.data() + text.size() || !in_range) {
    throw InputError("{}: expected {} from {} to {}, found '{}'", name, kind, lowest, highest,
                     text);
  }
  return number;
}

}  // namespace

std::string Arguments::text(const std::string& name, const std::string& fallback) const {
  return has(name) ? all(name).back() : fallback;
}

std::optional<double> Arguments::number(const std::string& name, double lowest,
                                        double highest) const {
  return read_number(*this, name, lowest, highest, "a number");
}

std::optional<int> Arguments::integer(const std::string& name, int lowest, int highest) const {
  return read_number(*this, name, lowest, highest, "a whole number");
}

Registration::Registration(Command command) {
  const auto place = std::ranges::upper_bound(registry(), command.name, {}, &Command::name);
  registry().insert(place, std::move(command));
}

const std::vector<Command>& commands() {
  return registry();
}

}  // namespace numoracle::app
