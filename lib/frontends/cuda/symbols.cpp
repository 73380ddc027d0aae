#include "frontends/cuda/symbols.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "compile/symbol_names.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::frontends {
namespace {

struct Variable {
  std::string attributes;  // This holds the linkage, the state space and the alignment.
  std::string name;
  std::size_t bytes = 0;
};

// A line such as ".visible .const .align 4 .b8 taps[12] = {...};" or ".global .align 4 .f32 gain;".
std::optional<Variable> read_variable(std::string_view line) {
  std::vector<std::string> words = split(trim(line.substr(0, line.find_first_of("=;"))), ' ');
  const auto is_space = [](const std::string& word) {
    return word == ".const" || word == ".global";
  };
  if (!line.starts_with('.') || words.size() < 3 || std::ranges::none_of(words, is_space)) {
    return std::nullopt;
  }
  const std::string declarator = words.back();
  const std::string type = words[words.size() - 2];
  words.resize(words.size() - 2);
  const auto number_at = [](const std::string& text, std::size_t at) {
    return std::strtoull(text.c_str() + std::min(at, text.size()), nullptr, 10);
  };
  const std::size_t bracket = declarator.find('[');
  const std::size_t count = bracket == declarator.npos ? 1 : number_at(declarator, bracket + 1);
  const std::size_t bits = number_at(type, type.find_first_of("0123456789"));
  return Variable{join(words, " "), declarator.substr(0, bracket), count * bits / 8};
}

// The builds of a batch are in namespaces of their own, so outer namespaces are optional.
bool is_called(const Variable& variable, const std::string& symbol) {
  const std::string name = compile::demangled(variable.name);
  return name == symbol || name.ends_with("::" + symbol);
}

std::string symbol_declaration(const Variable& variable, std::span<const std::byte> bytes) {
  std::vector<std::string> numbers(variable.bytes, "0");
  std::ranges::transform(bytes, numbers.begin(),
                         [](std::byte byte) { return std::to_string(static_cast<int>(byte)); });
  return fmt::format("{} .b8 {}[{}] = {{{}}};", variable.attributes, variable.name, variable.bytes,
                     join(numbers, ", "));
}

}  // namespace

void initialise_symbol(std::string& ptx, const std::string& symbol,
                       std::span<const std::byte> bytes) {
  std::vector<std::string> lines = split(ptx, '\n');
  int found = 0;
  for (std::string& line : lines) {
    const std::optional<Variable> variable = read_variable(line);
    if (!variable || !is_called(*variable, symbol)) {
      continue;
    }
    if (++found > 1) {
      throw InputError("\"symbol\": several variables are called '{}'; add the namespace", symbol);
    }
    if (bytes.size() > variable->bytes) {
      throw InputError("\"symbol\": '{}' has {} bytes, but its buffer has {}", symbol,
                       variable->bytes, bytes.size());
    }
    line = symbol_declaration(*variable, bytes);
  }
  if (found == 0) {
    throw InputError("\"symbol\": the kernels read no __constant__ or __device__ variable '{}'",
                     symbol);
  }
  ptx = join(lines, "\n");
}

}  // namespace numoracle::frontends
