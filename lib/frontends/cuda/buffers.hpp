// The buffers of one run: the reference's tensors, laid out as the config's "buffers" say.
#pragma once

#include "config/config.hpp"
#include "frontends/cuda/invocation.hpp"

namespace numoracle::frontends {

// `entries` is the "buffers" object, or null. A scalar input has a buffer too, for a kernel that
// takes it by address.
std::vector<BufferLayout> lay_out_buffers(const json::Value* entries,
                                          const config::ShapeConfig& shape,
                                          const std::map<std::string, Format>& types,
                                          const config::Numbers& numbers);

// The buffer that has this name, or holds the tensor that has it. Errors are placed at `place`.
std::size_t find_buffer(const std::vector<BufferLayout>& buffers, const std::string& name,
                        const json::Value& place);

// The stored form of the format's value nearest to `value`.
std::vector<std::byte> element_bytes(double value, Format format);

}  // namespace numoracle::frontends
