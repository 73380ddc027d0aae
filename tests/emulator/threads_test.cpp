// Control flow, collectives, barriers and memory, across the threads of a block.
#include "snippet.hpp"
#include "testing.hpp"

namespace numoracle::testing {
namespace {

using std::uint32_t;

// Each of 64 threads leaves its result in %r0.
struct ThreadCase {
  const char* name;
  const char* code;
  uint32_t (*expected)(uint32_t thread);
  const char* declarations = "";
};

void check_threads(std::span<const ThreadCase> cases) {
  for (const ThreadCase& each : cases) {
    Snippet snippet{.body = std::string(each.code) + "; st.global.u32 [%mine], %r0;",
                    .threads = 64,
                    .declarations = each.declarations,
                    .out_words = 64,
                    .shared_bytes = 256};
    Words expected;
    for (uint32_t thread = 0; thread < 64; ++thread) {
      expected.push_back(each.expected(thread));
    }
    INFO(each.name);
    const Snippet::Result result = snippet.run();
    CHECK(result.crash() == "no crash");
    CHECK(result.out == expected);
  }
}

TEST_CASE("lanes part and meet again") {
  const ThreadCase cases[] = {
      {"a loop of different lengths",
       "again: setp.ge.u32 %p1, %r1, %t; @%p1 bra done; add.u32 %r1, %r1, 1;"
       "add.u32 %r0, %r0, %r1; bra again; done: ",
       [](uint32_t t) { return t * (t + 1) / 2; }},
      {"a join that comes before one side in the text",
       "setp.lt.u32 %p1, %t, 5; @%p1 bra cold; join: activemask.b32 %r0; bra done;"
       "cold: add.u32 %r1, %r1, 1; bra join; done: ",
       [](uint32_t) { return ~0U; }},
      {"an exit that comes before its loop in the text",
       "bra again; out: activemask.b32 %r0; bra done; again: setp.ge.u32 %p1, %r1, %t;"
       "@%p1 bra out; add.u32 %r1, %r1, 1; bra again; done: ",
       [](uint32_t) { return ~0U; }},
      {"a value of the last round but one",
       "again: add.u32 %r2, %r1, 1; setp.eq.u32 %p1, %r2, 3; @%p1 bra done; mov.u32 %r0, %r2;"
       "mov.u32 %r1, %r2; bra again; done: ",
       [](uint32_t) { return 2U; }},
      {"scopes with their own registers and labels",
       "mov.u32 %r1, 7; { .reg.b32 %r1; mov.u32 %r1, 1; bra L; L: } { bra L; trap; L: }"
       "mov.u32 %r0, %r1",
       [](uint32_t) { return 7U; }},
      {"a table of branches",
       "and.b32 %r1, %t, 1; table: .branchtargets even, odd; brx.idx %r1, table;"
       "odd: add.u32 %r0, %r0, 1; even: add.u32 %r0, %r0, 1",
       [](uint32_t t) { return 1 + t % 2; }},
      {"a lock within a warp",
       "spin: atom.global.cas.b32 %r1, [%out], 0, 1; setp.ne.u32 %p1, %r1, 0; @!%p1 bra won;"
       "bra spin; won: atom.global.exch.b32 %r1, [%out], 0; bar.sync 0; mov.u32 %r0, %r1",
       [](uint32_t) { return 1U; }},
      {"a recursive call through a pointer",
       "{ .param .b32 a; .param .b32 r; and.b32 %r1, %t, 7; st.param.b32 [a], %r1;"
       "mov.u64 %d1, triangle; p: .callprototype (.param .b32 _) _ (.param .b32 _);"
       "call (r), %d1, (a), p; ld.param.b32 %r0, [r]; }",
       [](uint32_t t) { return t % 8 * (t % 8 + 1) / 2; },
       ".func (.param .b32 sum) triangle(.param .b32 n) { .reg .b32 x<3>; .reg .pred z;"
       "ld.param.b32 x0, [n]; st.param.b32 [sum], 0; setp.eq.u32 z, x0, 0; @z ret;"
       "{ .param .b32 a; .param .b32 r; sub.u32 x1, x0, 1; st.param.b32 [a+0], x1;"
       "call.uni (r), triangle, (a); ld.param.b32 x2, [r]; }"
       "add.u32 x2, x2, x0; st.param.b32 [sum], x2; ret; }"},
  };
  check_threads(cases);
}

TEST_CASE("collectives see the lanes that they name") {
  const ThreadCase cases[] = {
      {"butterfly", "shfl.sync.bfly.b32 %r0, %t, 5, 31, -1", [](uint32_t t) { return t ^ 5; }},
      {"down, in segments of 8", "shfl.sync.down.b32 %r0, %t, 2, 0x181f, -1",
       [](uint32_t t) { return t % 8 < 6 ? t + 2 : t; }},
      {"up, with its predicate",
       "shfl.sync.up.b32 %r1|%p1, %t, 3, 0, -1; selp.u32 %r0, %r1, 99, %p1",
       [](uint32_t t) { return t % 32 >= 3 ? t - 3 : 99; }},
      {"from a lane that has exited",
       "setp.eq.u32 %p1, %laneid, 31; @%p1 exit; shfl.sync.idx.b32 %r0, 5, 31, 31, -1",
       [](uint32_t) { return 0U; }},
      {"from the other side of a branch",
       "and.b32 %r1, %t, 1; setp.eq.u32 %p1, %r1, 0; @%p1 shfl.sync.bfly.b32 %r0, 10, 1, 31, -1;"
       "@!%p1 shfl.sync.bfly.b32 %r0, %t, 1, 31, -1",
       [](uint32_t t) { return t % 2 == 0 ? t + 1 : 10; }},
      {"ballot", "setp.lt.u32 %p1, %t, 35; vote.sync.ballot.b32 %r0, !%p1, -1",
       [](uint32_t t) { return t < 32 ? 0 : ~7U; }},
      {"match", "shr.u32 %r1, %t, 2; match.any.sync.b32 %r0, %r1, -1",
       [](uint32_t t) { return 15U << (t % 32 / 4 * 4); }},
      {"a reduction in each half",
       "and.b32 %r1, %t, 16; shl.b32 %r1, 0xffff, %r1; neg.s32 %r2, %t;"
       "redux.sync.max.s32 %r0, %r2, %r1",
       [](uint32_t t) { return 0 - t / 16 * 16; }},
      {"a count at a barrier", "setp.lt.u32 %p1, %t, 40; bar.red.popc.u32 %r0, 0, %p1",
       [](uint32_t) { return 40U; }},
      {"a barrier after some threads exit",
       "setp.ge.u32 %p1, %t, 20; @%p1 ret; bar.red.popc.u32 %r0, 0, !%p1",
       [](uint32_t t) { return t < 20 ? 20U : 0; }},
  };
  check_threads(cases);
}

TEST_CASE("every address space holds its data") {
  const ThreadCase cases[] = {
      {"dynamic shared memory, through a generic address",
       "cvta.shared.u64 %d1, extra; mad.wide.u32 %d2, %t, 4, %d1; st.u32 [%d2], %t; bar.sync 0;"
       "ld.shared.u32 %r0, [extra+8]",
       [](uint32_t) { return 2U; }, ".extern .shared .align 16 .b8 extra[];"},
      {"local memory",
       ".local .align 8 .b8 own[8]; st.local.v4.u8 [own+4], {1, %t, 0xff, 4};"
       "ld.local.s16 %r0, [own+4]",
       [](uint32_t t) { return t << 8 | 1; }},
      {"a constant, by a pointer in a variable",
       "ld.global.u64 %d1, [pointer]; ld.s8 %r0, [%d1+-1]", [](uint32_t) { return ~0U; },
       ".const .b8 table[4] = {1, 255, 3}; .global .u64 pointer = generic(table)+2;"},
      {"lanes in different spaces",
       "cvt.u64.u32 %d1, %s; cvta.shared.u64 %d1, %d1; setp.lt.u32 %p1, %t, 9;"
       "selp.b64 %d1, %d1, %mine, %p1; st.u32 [%d1], %t; ld.u32 %r0, [%d1]",
       [](uint32_t t) { return t; }},
      {"contiguous vectors",
       "mad.lo.u32 %r1, %t, 16, tile; st.shared.v4.u32 [%r1], {1, 2, %t, 4};"
       "ld.shared.v2.u64 {%d1, %d2}, [%r1]; cvt.u32.u64 %r0, %d2",
       [](uint32_t t) { return t; }},
      {"atomics, in the order of the lanes", "atom.global.inc.u32 %r0, [counter], 9",
       [](uint32_t t) { return t % 10; }, ".global .u32 counter;"},
      {"atomics on pairs of halves",
       "red.global.add.noftz.f16x2 [total], 0x3c004000; bar.sync 0; ld.global.u32 %r0, [total]",
       [](uint32_t) { return 0x54005800U; }, ".global .u32 total;"},
      {"a short asynchronous copy",
       "cp.async.ca.shared.global [%s], [bytes], 4, 3; cp.async.wait_all; ld.shared.u32 %r0, [%s]",
       [](uint32_t) { return 0x030201U; }, ".global .align 4 .b8 bytes[3] = {1, 2, 3};"},
  };
  check_threads(cases);
}

}  // namespace
}  // namespace numoracle::testing
