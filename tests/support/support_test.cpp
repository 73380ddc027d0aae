#include <atomic>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/parallel.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "testing.hpp"

using namespace numoracle;
using namespace std::string_view_literals;
using testing::error_of;

TEST_CASE("a trailing comma is read as none, and one inside a string stays") {
  const char* text = R"({"a": [1, "x,]", "\",}", /* ,] */ ], "b": {"c": 2, // ,}
  },})";
  const json::Value value = json::parse(text, "f");
  CHECK(value.dump() == R"({"a":[1,"x,]","\",}"],"b":{"c":2}})");
  CHECK(value.at("b").at("c").place() == "f:1:49");
}

TEST_CASE("JSON values know where they were written") {
  const json::Value value =
      json::parse("{ // note\n  \"a\": [12,3, /* x */ \"b\"],\n\"c\":1}", "f");
  CHECK(value.at("a").place() == "f:2:8");
  CHECK(value.at("a").array()[1].place() == "f:2:12");
  CHECK(value.at("a").array()[2].place() == "f:2:23");
  CHECK(value.at("c").place() == "f:3:5");
  CHECK(value.dump() == R"({"a":[12,3,"b"],"c":1})");
}

TEST_CASE("bad JSON is refused with its place and cause") {
  const auto error = [](const std::string& text) {
    return error_of<InputError>([&] { json::parse(text, "f").allow_keys({"seed", "kernels"}); });
  };
  CHECK_CONTAINS(error("{\"seed\": [,]}"), "bad JSON");
  CHECK_CONTAINS(error("{\"seed\": [1,,]}"), "bad JSON");
  CHECK_CONTAINS(error("{'seed': 1}"), "f:1:2: bad JSON: strings need plain double quotes");
  CHECK_CONTAINS(error(R"({"seed": 1, "seed": 2})"), "f:1:13: the key 'seed' is given twice");
  CHECK_CONTAINS(error(R"({"Kernles": 1})"), "unknown key 'Kernles'; did you mean 'kernels'?");
  CHECK_CONTAINS(error(std::string(100000, '[')), "nested deeper than the limit of 64");
  CHECK_CONTAINS(error(""), "f:1:1: bad JSON");
  CHECK_CONTAINS(error("[]"), "expected an object, found an array");
}

TEST_CASE("text reads the same however an editor saved it") {
  const std::string plain = "a\xC3\xA9\n\xF0\x9F\x98\x80";
  CHECK(decode_text("\xEF\xBB\xBF"
                    "a\xC3\xA9\r\n\xF0\x9F\x98\x80",
                    "f") == plain);
  CHECK(decode_text("\xFF\xFE"
                    "a\0\xE9\0\r\0\n\0\x3D\xD8\x00\xDE"sv,
                    "f") == plain);
  CHECK(decode_text("\0a\0\xE9\0\r\xD8\x3D\xDE\x00"sv, "f") == plain);
  CHECK_CONTAINS(error_of<InputError>([] { decode_text("ab\n\0"sv, "f"); }), "f:2: a zero byte");
}

TEST_CASE("a file past its limit is refused") {
  const TemporaryFolder folder;
  write_file(folder / "deep/file", "12345");
  CHECK(read_file(folder / "deep/file", 5) == "12345");
  CHECK_CONTAINS(error_of<InputError>([&] { read_file(folder / "deep/file", 4); }), "limit of 4");
  CHECK_CONTAINS(error_of<InputError>([&] { read_file(folder / "deep"); }), "Is a directory");
}

TEST_CASE("a parallel loop visits each index once and passes on an exception") {
  std::atomic<std::size_t> total = 0;
  parallel_for(100, [&](std::size_t outer, int) {
    parallel_for(10, [&](std::size_t inner, int) { total += outer * 10 + inner; });
  });
  CHECK(total == 999 * 1000 / 2);
  CHECK_THROWS_AS(parallel_for(4, [](std::size_t, int) { throw InputError("bad"); }), InputError);
}

TEST_CASE("a process gets its arguments as text") {
  const ProcessResult result = run_process({"printf", "%s", "$HOME; `x`"});
  CHECK(result.status == 0);
  CHECK(result.output == "$HOME; `x`");
  CHECK_THROWS_AS(run_process({"/no/such/program"}), EnvironmentError);
}
