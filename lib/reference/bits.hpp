// Gives the operators on bits, which take truth values or integers.
#pragma once

#include <string_view>

#include "reference/graph.hpp"

namespace numoracle::reference {

// Those operators are &, |, ^, << and >>.
bool is_bit_operator(std::string_view symbol);
Term combined_bits(Graph& graph, std::string_view symbol, const Term& left, const Term& right);

// This is the operator ~.
Term inverted(Graph& graph, const Term& operand);

}  // namespace numoracle::reference
