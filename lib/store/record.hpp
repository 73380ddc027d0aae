// Turns results to and from the bytes that the store and the cache keep.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/results.hpp"

namespace numoracle::store {

// A record is CBOR, with named fields. A reader skips a field that it does not know, and leaves the
// default in one that is missing, so adding a field needs no new format.
std::string encode_results(const Results& results);

// Absent if the bytes are not a record.
std::optional<Results> decode_results(std::string_view bytes);

// Reads a record of format 1, whose verdicts have no names but follow the order of `oracles`.
std::optional<Results> decode_format_1(std::string_view bytes,
                                       const std::vector<std::string>& oracles);

}  // namespace numoracle::store
