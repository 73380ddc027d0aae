#include "compile/compiler.hpp"

#include "support/text.hpp"

namespace numoracle::compile {

bool blames_machine(const Translated& result) {
  if (result.compiled) {
    return false;
  }
  for (const std::string& line : split(lower_case(result.log), '\n')) {
    const auto has = [&](const char* words) { return line.find(words) != std::string::npos; };
    // An indented line quotes the source.
    if (line.starts_with(' ') || has("#error") || has("cannot open source file") ||
        has("expected a file name") || has("includes itself")) {
      continue;
    }
    if (has("catastrophic error:") || has("no space left") || has("size limit exceeded") ||
        has("quota exceeded") || has("out of memory") || has("died due to signal")) {
      return true;
    }
  }
  return trim(result.log).empty();
}

}  // namespace numoracle::compile
