// The two compilers that turn text into PTX: NVRTC, and nvcc for what NVRTC cannot take.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compile/toolkit.hpp"

namespace numoracle::compile {

struct Translation {
  std::string header;  // Compiled before the body.
  std::string body;
  std::vector<std::string> options;
  bool header_recurs = false;  // Whether precompiling it is likely to pay.
};

struct Translated {
  bool compiled = false;
  std::string ptx;
  std::string log;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string describe() const = 0;
  virtual bool has_standard_library() const = 0;

  // Errors in the text are a result. A failure of the compiler itself is an EnvironmentError.
  virtual Translated translate(const Translation& translation) = 0;
};

// Whether a compiler failed for want of disk or memory, which says nothing about the text.
bool blames_machine(const Translated& result);

std::unique_ptr<Backend> open_nvrtc(const Toolkit& toolkit);
std::unique_ptr<Backend> open_nvcc(const Toolkit& toolkit);

}  // namespace numoracle::compile
