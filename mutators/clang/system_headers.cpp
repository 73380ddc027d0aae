#include "mutators/clang/system_headers.hpp"

#include "compile/toolkit.hpp"

namespace numoracle::mutators::clang {
namespace {

// The header of a narrow type that this file is, or implements; empty for any other.
std::string_view type_header(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view header :
       {"cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "cuda_fp6.h", "cuda_fp4.h"}) {
    if (name.starts_with(header)) {
      return header;
    }
  }
  return {};
}

}  // namespace

std::vector<Span> unneeded_includes(const Parse& parse, const std::set<CXFile>& used) {
  std::multimap<CXFile, CXFile> graph;
  for (const Include& include : parse.includes) {
    graph.emplace(include.from, include.included);
  }
  const auto is_optional = [&](CXFile file) {
    const std::string path = take(api().getFileName(file));
    return parse.entered.contains(file) && path.starts_with(compile::toolkit().root + "/") &&
           type_header(path).empty();
  };
  std::vector<Span> unneeded;
  for (const Include& include : parse.includes) {
    if (include.span.file == nullptr || parse.project_file(include.included) != nullptr ||
        !is_optional(include.included)) {
      continue;
    }
    std::vector<CXFile> pending = {include.included};
    std::set<CXFile> seen;
    bool needed = false;
    while (!pending.empty() && !needed) {
      CXFile file = pending.back();
      pending.pop_back();
      if (seen.insert(file).second) {
        needed = used.contains(file) && is_optional(file);
        for (auto [edge, last] = graph.equal_range(file); edge != last; ++edge) {
          pending.push_back(edge->second);
        }
      }
    }
    if (!needed) {
      unneeded.push_back(include.span);
    }
  }
  return unneeded;
}

std::string type_includes(const std::set<CXFile>& used) {
  std::string lines;
  std::set<std::string_view> type_headers;
  for (CXFile file : used) {
    type_headers.insert(type_header(take(api().getFileName(file))));
  }
  type_headers.erase("");
  for (const std::string_view header : type_headers) {
    lines.append("#include <").append(header).append(">\n");
  }
  return lines;
}

}  // namespace numoracle::mutators::clang
