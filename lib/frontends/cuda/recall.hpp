// Spares the CUDA front end work that it has done before, in this process or in an earlier one.
#pragma once

#include <functional>
#include <string_view>

#include "compile/dependencies.hpp"
#include "store/cache.hpp"

namespace numoracle::frontends {

using RecalledWork = std::function<json::Value(compile::Dependencies&)>;

// Gives what `work` returns, or what it returned before if none of the files that it read has
// changed. `inputs` holds all else that the answer depends on.
json::Value recall_or(const store::Cache& cache, std::string_view kind, json::Array inputs,
                      const RecalledWork& work);

// The same, but threads with the same inputs wait for one answer and share it, even with no cache.
const json::Value& recall_or_once(const store::Cache& cache, std::string_view kind,
                                  const json::Array& inputs, const RecalledWork& work);

}  // namespace numoracle::frontends
