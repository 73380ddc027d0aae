// Gives the CUDA headers in prelude/, which are built into the program.
#pragma once

#include <string_view>

#include "support/embedded.hpp"

namespace numoracle {

EmbeddedFiles mutator_headers();

namespace mutators {

inline std::string_view header_text(std::string_view name) {
  for (const EmbeddedFile& file : mutator_headers()) {
    if (file.name == name) {
      return file.contents;
    }
  }
  return {};
}

}  // namespace mutators
}  // namespace numoracle
