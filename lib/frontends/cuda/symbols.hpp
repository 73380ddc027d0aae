// Gives a __constant__ or __device__ variable its contents, as cudaMemcpyToSymbol would.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace numoracle::frontends {

// Makes `bytes` the initial value of the variable that C++ calls `symbol`, so that it works on any
// device. Throws InputError, and changes nothing, unless exactly one variable has that name and
// room for them.
void initialise_symbol(std::string& ptx, const std::string& symbol,
                       std::span<const std::byte> bytes);

}  // namespace numoracle::frontends
