// Judges one set of outputs against a reference, as `numoracle check` and Python report it.
#pragma once

#include "check/problem.hpp"

namespace numoracle::check {

// Gives the verdict of the regions and then of the noise test, with the reasons for it.
oracle::Explanation explain(const Problem& problem);

// Adds the problem's notes to that, and what torch.testing.assert_close makes of the same outputs.
oracle::Explanation judge(const Problem& problem);

}  // namespace numoracle::check
