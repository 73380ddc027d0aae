// Reductions, scans and dot products, each in a randomly chosen legal order and form.
#pragma once

#include <optional>
#include <vector>

#include "machine.hpp"

namespace numoracle::soundness {

using Line = std::vector<Addend>;

// The result of an operation along one line. `running_mean` lets `mean` be Welford's.
std::vector<double> along_line(Machine& machine, const ir::Node& node, Line line,
                               bool running_mean);

// One element of a matmul. `operands` is the format that tensor cores would take them in.
double dot(Machine& machine, const ir::Node& node, Line products, std::optional<double> init,
           Format operands);

}  // namespace numoracle::soundness
