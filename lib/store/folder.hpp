// Names, locks and marks the files of an output folder other than its reports.
#pragma once

#include <string>

#include "support/descriptor.hpp"

namespace numoracle::store {

std::string store_path(const std::string& folder);

// An output folder keeps a copy of its campaign here, for `replay`.
std::string kept_bundle_path(const std::string& folder);

// Makes the folder if need be, and keeps every other run out of it until the descriptor is closed.
// Throws InputError if another run has it.
Descriptor lock_folder(const std::string& folder);

// A folder is superseded from the moment that a new run is asked for until that run has stored its
// manifest. Its store then describes an earlier run, and must not pass for the new one's.
void set_superseded(const std::string& folder, bool superseded);
bool is_superseded(const std::string& folder);

}  // namespace numoracle::store
