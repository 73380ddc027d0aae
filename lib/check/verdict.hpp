// Gives the verdict of the regions and then of the noise test on a problem whose sites are decided.
#pragma once

#include <string>
#include <string_view>

#include "check/problem.hpp"

namespace numoracle::check {

// Says which reports go beyond the verdict. The cause of a rejection costs many evaluations, and
// the comparison with torch.testing.assert_close one more.
enum class Diagnosis {
  none,
  cause,    // A rejection gets its cause.
  of_pass,  // A pass gets the comparison.
  full,     // Either gets all that applies to it.
};

// If the problem asks for a sample, this judges that.
oracle::Explanation report_on(const Problem& problem, Diagnosis diagnosis);

// Tells whether the regions admit every element. It stops at the first that they do not.
bool regions_admit(const Problem& problem);

// Gives the problem itself, or the sample of it that it asks for.
Problem as_judged(const Problem& problem);

// Adds a line to a report, before the one that lists the assumptions.
void add_line(std::string& text, std::string_view label, std::string_view line);

}  // namespace numoracle::check
