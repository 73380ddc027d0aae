// Finds what a traced reference adds to the language's text: its sites, and where its lines came
// from.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "reference/reference.hpp"
#include "reference/syntax.hpp"

namespace numoracle::reference {

// Fills in Syntax::sites, and makes each call of `site` one of `maybe`, which holds both choices.
void open_sites(Syntax& syntax);

// Gives the text with each call of `site` rewritten. Every line keeps its number and its comment.
std::string pinned_text(const Syntax& syntax, const std::vector<SiteChoice>& choices);

// Gives "model.py:12" for each line that ends in the comment `# from model.py:12`.
std::map<int, std::string> origins_in(const ReferenceText& source);

}  // namespace numoracle::reference
