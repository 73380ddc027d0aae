#include "frontends/cuda/recall.hpp"

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "support/hash.hpp"

namespace numoracle::frontends {

json::Value recall_or(const store::Cache& cache, std::string_view kind, json::Array inputs,
                      const RecalledWork& work) {
  inputs.insert(inputs.end(), {store::program_digest(), compile::compiler_environment()});
  const std::string key = fmt::format("{}-{}", kind, digest(json::Value(std::move(inputs)).dump()));
  if (const std::optional<std::string> text = cache.get(key)) {
    const json::Value entry = json::parse(*text, key);
    if (compile::Dependencies::is_current(entry.at("dependencies"))) {
      return entry.at("answer");
    }
  }
  compile::Dependencies dependencies;
  json::Value answer = work(dependencies);
  if (const std::optional<json::Value> record = dependencies.record()) {
    cache.put(key, json::Value(json::Object{{"dependencies", *record}, {"answer", answer}}).dump());
  }
  return answer;
}

const json::Value& recall_or_once(const store::Cache& cache, std::string_view kind,
                                  const json::Array& inputs, const RecalledWork& work) {
  struct Shared {
    std::mutex mutex;
    std::optional<json::Value> answer;
  };
  static std::mutex answers_mutex;
  static std::map<std::string, Shared> answers;

  const std::string key = std::string(kind) + digest(json::Value(inputs).dump());
  std::unique_lock listing(answers_mutex);
  Shared& shared = answers[key];
  listing.unlock();

  const std::scoped_lock working(shared.mutex);
  if (!shared.answer) {
    shared.answer = recall_or(cache, kind, inputs, work);
  }
  return *shared.answer;
}

}  // namespace numoracle::frontends
