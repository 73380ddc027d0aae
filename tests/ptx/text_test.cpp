#include "ptx/contraction.hpp"
#include "ptx/lexer.hpp"
#include "ptx/opcode.hpp"
#include "ptx/outline.hpp"
#include "ptx/target.hpp"
#include "testing.hpp"

namespace numoracle::ptx {
namespace {

TEST_CASE("a target keeps its suffix, which limits the devices that run it") {
  CHECK(name_of(*parse_target("compute_90a")) == "sm_90a");
  CHECK(parse_target("100f") == Target{100, Target::Suffix::family});
  for (const char* name : {"", "sm_", "sm_a", "sm_90b", "sm_90af", "-90", "sm_compute_90"}) {
    CHECK_FALSE(parse_target(name).has_value());
  }
  const auto devices_for = [](const char* name) {
    std::vector<int> devices{80, 90, 100, 101, 103, 110, 120, 121};
    std::erase_if(devices, [&](int device) { return !runs_on(*parse_target(name), device); });
    return devices;
  };
  CHECK(devices_for("sm_110") == std::vector{110, 120, 121});
  CHECK(devices_for("sm_90a") == std::vector{90});
  CHECK(devices_for("sm_100a") == std::vector{100});
  CHECK(devices_for("sm_100f") == std::vector{100, 103});
  CHECK(devices_for("sm_103f") == std::vector{103});
}

TEST_CASE("without contraction, only real arithmetic with no rounding mode changes") {
  CHECK(without_contraction("{mul.f16 a,b,c;} @p sub.ftz.f32 a,b,c; add .bf16x2 a,b,c;") ==
        "{mul.rn.f16 a,b,c;} @p sub.rn.ftz.f32 a,b,c; add.rn .bf16x2 a,b,c;");
  const std::string untouched =
      ".file 1 \"add.f32\"\n// mul.f32\nadd: add.rz.f32 a,b,c; mul.lo.s32 a,b,c;"
      "atom.add.f32 a,[b],c; red .add .f32 [b],c; bra add;";
  CHECK(without_contraction(untouched) == untouched);
}

TEST_CASE("comments go, but not text in a string that looks like one") {
  CHECK(without_comments("// a\n.file 1 \"x//y\" /* b */ ret; // c") ==
        "\n.file 1 \"x//y\"  ret; ");
}

TEST_CASE("a pattern takes modifiers in any order, but types in theirs") {
  const char* pattern = "cvt rn|rz ftz? f16 f32";
  CHECK(matches(Opcode("cvt.ftz.rz.f16.f32"), pattern));
  CHECK(matches(Opcode("cvt .f16.f32 .rn"), pattern));
  CHECK_FALSE(matches(Opcode("cvt.rn.f32.f16"), pattern));
  CHECK_FALSE(matches(Opcode("cvt.f16.f32"), pattern));
  CHECK_FALSE(matches(Opcode("cvt.rn.rz.f16.f32"), pattern));
  CHECK(includes(Opcode("cvt.rn.relu.f16.f32"), pattern));
  CHECK_FALSE(includes(Opcode("cvt.rn.f32.f16"), pattern));
  CHECK_FALSE(includes(Opcode("mov.b32"), "* f16"));
}

TEST_CASE("an outline keeps what an entry reaches, and its fingerprint ignores names and lines") {
  const std::string head = ".version 9.0\n.target sm_90a\n";
  const std::string helper = ".func f() { wgmma.fence.sync.aligned; }\n";
  const auto entry = [](const std::string& name, const std::string& body) {
    return ".entry " + name + "() { .reg .b32 %r<9>;\n" + body + " call f; }\n";
  };
  const std::string first = entry("a", ".loc 1 2 3\nmov.b32 %r1, 1; $L__func_end0:");
  const std::string text =
      head + helper + first + entry("b", "mov.b32 %r7, 1;") + entry("c", "mov.b32 %r1, 2;");
  const Outline outline(text);
  CHECK(outline.extract({"a"}) == head + helper + first);
  CHECK(outline.fingerprint({"a"}) == outline.fingerprint({"b"}));
  CHECK(outline.fingerprint({"a"}) != outline.fingerprint({"c"}));
}

}  // namespace
}  // namespace numoracle::ptx
