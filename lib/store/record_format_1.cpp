// Reads the records of a store of format 1: the fields' raw bytes, one after another, with a 32-bit
// count before each list. Nothing writes this format now, so this file never changes with the
// structs.
#include <cstring>
#include <exception>
#include <type_traits>

#include "store/record.hpp"

namespace numoracle::store {
namespace {

struct Damage : std::exception {};

class Format1Reader {
 public:
  Format1Reader(std::string_view bytes, const std::vector<std::string>& oracles)
      : bytes_(bytes), oracles_(oracles) {}

  Results results() && {
    Results results;
    read_each(results.cases, results.warnings, results.builds, results.executions);
    require(bytes_.empty());
    return results;
  }

 private:
  static void require(bool condition) {
    if (!condition) {
      throw Damage();
    }
  }

  std::string_view take(std::size_t size) {
    require(size <= bytes_.size());
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return taken;
  }

  std::uint8_t take_byte(std::uint8_t highest) {
    const auto byte = static_cast<std::uint8_t>(take(1)[0]);
    require(byte <= highest);
    return byte;
  }

  std::size_t take_count() {
    std::uint32_t count = 0;
    read(count);
    require(count <= bytes_.size());
    return count;
  }

  template <typename... Values>
  void read_each(Values&... values) {
    (read(values), ...);
  }

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  void read(Number& number) {
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
  }

  void read(bool& flag) { flag = take_byte(1) == 1; }
  void read(Verdict& verdict) { verdict = static_cast<Verdict>(take_byte(2)); }
  void read(std::string& text) { text = take(take_count()); }

  template <typename Value>
  void read(std::optional<Value>& value) {
    if (take_byte(1) == 1) {
      read(value.emplace());
    }
  }

  template <typename Value>
  void read(std::vector<Value>& values) {
    for (std::size_t left = take_count(); left > 0; --left) {
      read(values.emplace_back());
    }
  }

  template <typename Value>
  void read(std::map<std::string, Value>& values) {
    for (std::size_t left = take_count(); left > 0; --left) {
      read(values[std::string(take(take_count()))]);
    }
  }

  void read(score::CaseFacts& input) {
    oracle::Power& power = input.power;
    read_each(input.group, input.shape, input.repeat, power.elements, power.uncertified,
              power.single_valued, power.median_width, power.zeros_pass);
  }

  void read(BuildResult& build) { read_each(build.fingerprint, build.log, build.reached); }

  void read(score::Execution& execution) {
    read_each(execution.crash, execution.screened, execution.runs, execution.rejection,
              execution.accuracy_verdicts);
  }

  void read(score::RunFacts& run) {
    static_assert(baseline::sweep_steps == 20);
    std::vector<Verdict> verdicts;
    read_each(run.differs, verdicts);
    require(verdicts.size() == oracles_.size());
    for (std::size_t place = 0; place < verdicts.size(); ++place) {
      run.verdicts.set(oracles_[place], verdicts[place]);
    }
    for (double& atol : run.distance.needed_atol) {
      read(atol);
    }
    read(run.distance.squared_error);
  }

  void read(score::Rejection& rejection) {
    read_each(rejection.case_index, rejection.text, rejection.samples);
  }

  void read(oracle::Sample& sample) {
    read_each(sample.output, sample.index, sample.value, sample.low, sample.high);
  }

  std::string_view bytes_;
  const std::vector<std::string>& oracles_;
};

}  // namespace

std::optional<Results> decode_format_1(std::string_view bytes,
                                       const std::vector<std::string>& oracles) {
  try {
    return Format1Reader(bytes, oracles).results();
  } catch (const Damage&) {
    return std::nullopt;
  }
}

}  // namespace numoracle::store
