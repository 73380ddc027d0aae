// Files built into the program. numoracle_embed() in CMake defines a function that returns them.
#pragma once

#include <span>
#include <string_view>

namespace numoracle {

struct EmbeddedFile {
  std::string_view name;  // Relative to the embedded folder.
  std::string_view contents;
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

}  // namespace numoracle
