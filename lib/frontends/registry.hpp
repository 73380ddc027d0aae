// The kernel languages that numoracle knows.
#pragma once

#include <span>

#include "worker/front_end.hpp"

namespace numoracle::frontends {

std::span<const worker::FrontEnd* const> front_ends();

const worker::FrontEnd& front_end_of(const config::Implementation& implementation);

// Gives each front end's language, for reading a config.
config::Languages languages();

// Gives the operators that a limit or a skip comment may name in any language.
edit::OperatorNames shared_operators();

}  // namespace numoracle::frontends
