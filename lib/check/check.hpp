// Judges one set of outputs against a reference, as `numoracle check` and Python report it.
#pragma once

#include "check/problem.hpp"

namespace numoracle::check {

// Gives the oracle's explanation, with the problem's notes and, after a rejection, what
// torch.testing.assert_close makes of the same outputs.
oracle::Explanation judge(const Problem& problem);

}  // namespace numoracle::check
