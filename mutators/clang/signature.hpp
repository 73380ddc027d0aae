// Reads the parameters of a kernel from its declaration.
#pragma once

#include "compile/signature.hpp"
#include "mutators/clang/cursor.hpp"

namespace numoracle::mutators::clang {

compile::Signature signature_of(Cursor kernel);

}  // namespace numoracle::mutators::clang
