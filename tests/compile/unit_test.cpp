#include "compile/unit.hpp"

#include <cmath>

#include "compile/directives.hpp"
#include "compile/signature.hpp"
#include "compile/toolkit.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "testing.hpp"

namespace numoracle::compile {
namespace {

json::Value stored(const json::Value& value) {
  return json::parse(value.dump(), "bundle");
}

TEST_CASE("a unit keeps every byte of its sources through JSON") {
  Unit unit{.main_file = "k.cu", .sources = {{"k.cu", "// é \xFF\r\n"}, {"a.h", ""}}};
  unit.inclusions = {{"k.cu", 0, 2, "a.h"}};
  const Unit read = unit_from_json(stored(to_json(unit)));
  CHECK(read.sources == unit.sources);
  CHECK(read.inclusions.at(0).included == "a.h");

  unit.unreached = {{"k.cu", 0, 100}};
  CHECK_CONTAINS(testing::error_of<InputError>([&] { unit_from_json(stored(to_json(unit))); }),
                 "not within 'k.cu'");
}

TEST_CASE("a signature keeps its fields and an infinite default through JSON") {
  const Parameter limit{
      .kind = Parameter::Kind::real, .format = Format::f32, .default_value = -INFINITY};
  const Signature signature = {{.kind = Parameter::Kind::aggregate, .fields = {limit}}};
  const Parameter read = signature_from_json(stored(to_json(signature))).at(0).fields.at(0);
  CHECK(read.kind == Parameter::Kind::real);
  CHECK(read.format == Format::f32);
  CHECK(read.default_value == limit.default_value);
}

TEST_CASE("a # in a comment or a literal is no directive") {
  const auto directives = find_directives(
      "/*\n#a\n*/ # include <x//y.h>\n"
      "auto s = R\"-(\n#b\n)-\"; // \\\n#c\n"
      "#error don't\n"
      "int n = 1'000; char q = '\"'; /*\n#d */\n"
      "#define F(x) \\\n  x");
  REQUIRE(directives.size() == 3);
  CHECK(directives[0].word == "<x//y.h>");
  CHECK(directives[1].name == "error");
  CHECK(directives[2].word == "F");
  CHECK(directives[2].first_line == 11);
  CHECK(directives[2].last_line == 12);
}

TEST_CASE("a toolkit needs both NVRTC and the headers") {
  const TemporaryFolder root;
  write_file(root / "include/cuda_fp16.h", "");
  CHECK_FALSE(toolkit_at(root.path()));
  write_file(root / "lib/libnvrtc.so.13", "");
  const auto found = toolkit_at(root.path());
  REQUIRE(found);
  CHECK(found->nvrtc == root / "lib/libnvrtc.so.13");
  CHECK(found->nvcc.empty());
}

}  // namespace
}  // namespace numoracle::compile
