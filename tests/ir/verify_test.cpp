#include "ir/verify.hpp"

#include <functional>
#include <stdexcept>

#include "ir/rewrite.hpp"
#include "testing.hpp"

namespace numoracle::ir {
namespace {

// y = sum(transpose(x)) * w, where w is declared after the sum.
Program sound_program() {
  return {.file = "test.ref",
          .nodes = {{Op::input, PortIndex{0}, {}, {2, 3}},
                    {Op::view, Strided{0, {1, 3}}, {0}, {3, 2}},
                    {Op::sum, Fold{1}, {1}, {3, 1}},
                    {Op::input, PortIndex{1}, {}, {4}},
                    {Op::multiply, {}, {2, 3}, {3, 4}},
                    {Op::cast, Cast{.structural = true}, {4}, {3, 4}}},
          .inputs = {{.name = "x", .node = 0}, {.name = "w", .node = 3}},
          .outputs = {{.name = "y", .node = 5}}};
}

std::string flaw_after(const std::function<void(std::vector<Node>&)>& damage) {
  Program program = sound_program();
  damage(program.nodes);
  return testing::error_of<std::logic_error>([&] { verify(program); });
}

TEST_CASE("the verifier names the node that breaks its operation's row") {
  CHECK(flaw_after([](auto&) {}) == "no error");
  CHECK_CONTAINS(flaw_after([](auto& n) { n[2].attributes = Along{1}; }), "2 (sum) has the attrib");
  CHECK_CONTAINS(flaw_after([](auto& n) { n[2].attributes = Fold{2}; }), "an axis that it lacks");
  CHECK_CONTAINS(flaw_after([](auto& n) { n[2].op = Op::cumsum; }), "2 (cumsum) has a shape");
  CHECK_CONTAINS(flaw_after([](auto& n) { n[4].operands = {2}; }), "number of operands");
  CHECK_CONTAINS(flaw_after([](auto& n) { n[4].operands = {2, 4}; }), "does not come before");
  CHECK_CONTAINS(flaw_after([](auto& n) { n[4].operands = {1, 3}; }), "4 (*) has a shape");
  CHECK_CONTAINS(flaw_after([](auto& n) { n[1].attributes = Strided{1, {1, 3}}; }), "1 (view)");
  CHECK_CONTAINS(flaw_after([](auto& n) { n[3].attributes = PortIndex{2}; }), "names a port");
  CHECK_CONTAINS(flaw_after([](auto& n) { n[5].op = Op::allow; }), "'y' is no cast");
}

TEST_CASE("an added cast comes between a node and its readers, and ports keep their nodes") {
  const Program program = with_cast_after(sound_program(), 0, Format::bf16);
  CHECK(program.nodes[1].conversion().format == Format::bf16);
  CHECK(program.nodes[2].operands == std::vector<NodeId>{1});
  CHECK(program.inputs[0].node == 0);
  CHECK(program.inputs[1].node == 4);
  CHECK(program.outputs[0].node == 6);
}

TEST_CASE("the table has a row for every operation, with the attributes that its traits imply") {
  CHECK(all_operations.back() == Op::take);
  for (const Op op : all_operations) {
    const OpTraits traits = traits_of(op);
    INFO(traits.name);
    CHECK((traits.value != nullptr) ==
          (traits.category == OpClass::elementwise && op != Op::function));
    CHECK((!traits.accumulates || traits.carries(Fold{}) || traits.carries(Contraction{})));
  }
}

}  // namespace
}  // namespace numoracle::ir
