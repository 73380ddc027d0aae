#include "store/results.hpp"

#include <cstring>
#include <type_traits>

#include "support/error.hpp"

namespace numoracle::store {
namespace {

// The fields of each record, in their stored order, for both directions. A change here is a new
// format version of the store.
template <typename Archive, typename Record>
void fields(Archive& archive, Record& record) {
  using Type = std::remove_const_t<Record>;
  if constexpr (std::is_same_v<Type, Results>) {
    archive(record.cases, record.warnings, record.builds, record.executions);
  } else if constexpr (std::is_same_v<Type, score::CaseFacts>) {
    auto& power = record.power;
    archive(record.group, record.shape, record.repeat, power.elements, power.uncertified,
            power.single_valued, power.median_width, power.zeros_pass);
  } else if constexpr (std::is_same_v<Type, BuildResult>) {
    archive(record.fingerprint, record.log, record.reached);
  } else if constexpr (std::is_same_v<Type, score::Execution>) {
    archive(record.crash, record.screened, record.runs, record.rejection, record.accuracy_verdicts);
  } else if constexpr (std::is_same_v<Type, score::RunFacts>) {
    archive(record.differs, record.verdicts, record.distance.needed_atol,
            record.distance.squared_error);
  } else if constexpr (std::is_same_v<Type, score::Rejection>) {
    archive(record.case_index, record.text, record.samples);
  } else {
    static_assert(std::is_same_v<Type, oracle::Sample>);
    archive(record.output, record.index, record.value, record.low, record.high);
  }
}

template <typename Type>
concept StoredAsBytes =
    std::is_arithmetic_v<Type> || std::is_same_v<Type, decltype(baseline::Distance::needed_atol)>;

class Writer {
 public:
  std::string bytes;

  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

 private:
  template <typename Value>
  void put(const Value& value) {
    if constexpr (StoredAsBytes<Value>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      fields(*this, value);
    }
  }
  void put(Verdict verdict) { put(static_cast<std::uint8_t>(verdict)); }
  void put_count(std::size_t count) { put(static_cast<std::uint32_t>(count)); }
  void put(const std::string& text) {
    put_count(text.size());
    bytes += text;
  }
  template <typename Value>
  void put(const std::optional<Value>& value) {
    put(value.has_value());
    if (value) {
      put(*value);
    }
  }
  template <typename Value>
  void put(const std::vector<Value>& values) {
    put_count(values.size());
    for (const Value& value : values) {
      put(value);
    }
  }
  template <typename Value>
  void put(const std::map<std::string, Value>& values) {
    put_count(values.size());
    for (const auto& [key, value] : values) {
      (*this)(key, value);
    }
  }
};

class Reader {
 public:
  Reader(std::string_view bytes, std::string_view source) : bytes_(bytes), source_(source) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

 private:
  void require(bool condition) const {
    if (!condition) {
      throw InputError("{}: a record is damaged; delete the file and run again", source_);
    }
  }
  std::string_view take(std::size_t size) {
    require(size <= bytes_.size());
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return taken;
  }
  std::size_t get_count() {
    std::uint32_t count = 0;
    get(count);
    require(count <= bytes_.size());
    return count;
  }

  template <typename Value>
  void get(Value& value) {
    if constexpr (StoredAsBytes<Value>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else {
      fields(*this, value);
    }
  }
  void get(bool& value) { value = take(1)[0] != 0; }
  void get(Verdict& verdict) {
    verdict = static_cast<Verdict>(static_cast<std::uint8_t>(take(1)[0]));
    require(verdict <= Verdict::rejected);
  }
  void get(std::string& text) { text = take(get_count()); }
  template <typename Value>
  void get(std::optional<Value>& value) {
    if (take(1)[0] != 0) {
      get(value.emplace());
    }
  }
  template <typename Value>
  void get(std::vector<Value>& values) {
    values.resize(get_count());
    for (Value& value : values) {
      get(value);
    }
  }
  template <typename Value>
  void get(std::map<std::string, Value>& values) {
    for (std::size_t left = get_count(); left > 0; --left) {
      get(values[std::string(take(get_count()))]);
    }
  }

  std::string_view bytes_;
  std::string_view source_;
};

}  // namespace

void Results::merge(Results other) {
  if (cases.empty()) {
    cases = std::move(other.cases);
    warnings = std::move(other.warnings);
  }
  builds.merge(other.builds);
  executions.merge(other.executions);
}

std::string encode(const Results& results) {
  Writer writer;
  writer(results);
  return std::move(writer.bytes);
}

Results decode_results(std::string_view bytes, std::string_view source) {
  Results results;
  Reader(bytes, source)(results);
  return results;
}

}  // namespace numoracle::store
