// Tensor cores: the layouts of fragments, and the last bit of their sums.
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "numeric/encoding.hpp"
#include "snippet.hpp"
#include "tensor/file.hpp"
#include "testing.hpp"

namespace numoracle::testing {
namespace {

using Numbers = std::vector<double>;

// One product for each block: A by rows, then B by columns, then C by rows.
struct Operands {
  int m;
  int n;
  int k;
  Format format;
  Words words;

  int b_offset() const { return m * k * static_cast<int>(info(format).bytes); }
  int c_offset() const { return b_offset() / m * (m + n); }
  int bytes() const { return c_offset() + 4 * m * n; }

  void add(const Numbers& a, const Numbers& b, const Numbers& c) {
    const std::size_t start = words.size();
    words.resize(start + bytes() / 4);
    auto* stored = reinterpret_cast<std::byte*>(&words[start]);
    encode(a, format, stored);
    encode(b, format, stored + b_offset());
    encode(c, Format::f32, stored + c_offset());
  }

  // The code finds A at %d1, B at %d2, C at %d3, and stores by rows at %d4.
  Words run(const std::string& code, int architecture = 90) const {
    const auto blocks = static_cast<std::uint32_t>(4 * words.size() / bytes());
    const std::string start = fmt::format(
        "mov.u32 %r31, %ctaid.x; mad.wide.u32 %d1, %r31, {}, %in; add.u64 %d2, %d1, {};"
        "add.u64 %d3, %d1, {}; mad.wide.u32 %d4, %r31, {}, %out;",
        bytes(), b_offset(), c_offset(), 4 * m * n);
    Snippet snippet{.body = start + code,
                    .blocks = blocks,
                    .in = words,
                    .out_words = std::size_t{blocks} * m * n,
                    .architecture = architecture};
    const Snippet::Result result = snippet.run();
    CHECK(result.crash() == "no crash");
    return result.out;
  }
};

std::string registers(int first, int count) {
  std::string list;
  for (int index = first; index < first + count; ++index) {
    list += fmt::format("{}%r{}", list.empty() ? "{" : ", ", index);
  }
  return list + "}";
}

// For lines of 32 bytes. The factors go through shared memory and ldmatrix.
std::string mma_code(int k, std::string_view type) {
  return fmt::format(R"(
      mad.wide.u32 %d1, %t, 16, %d1; mad.lo.u32 %r30, %t, 16, tile;
      cp.async.cg.shared.global [%r30], [%d1], 16; cp.async.cg.shared.global [%r30+512], [%d1+512], 16;
      cp.async.wait_all; bar.sync 0;
      rem.u32 %r29, %t, 16; div.u32 %r28, %t, 16; mad.lo.u32 %r29, %r29, 2, %r28;
      mad.lo.u32 %r29, %r29, 16, tile; ldmatrix.sync.aligned.m8n8.x4.shared.b16 {0}, [%r29];
      rem.u32 %r29, %t, 8; div.u32 %r28, %t, 8; mad.lo.u32 %r29, %r29, 2, %r28;
      mad.lo.u32 %r29, %r29, 16, tile; ldmatrix.sync.aligned.m8n8.x2.shared.b16 {1}, [%r29+512];
      mad.wide.u32 %d3, %t, 8, %d3; mad.wide.u32 %d4, %t, 8, %d4;
      ld.v2.f32 {{%r8, %r9}}, [%d3]; ld.v2.f32 {{%r10, %r11}}, [%d3+256];
      mma.sync.aligned.m16n8k{3}.row.col.f32.{4}.{4}.f32 {2}, {0}, {1}, {2};
      st.v2.f32 [%d4], {{%r8, %r9}}; st.v2.f32 [%d4+256], {{%r10, %r11}};)",
                     registers(0, 4), registers(4, 2), registers(8, 4), k, type);
}

// With `swapped`, it finds the transpose as B'·A', which tries the other layouts.
std::string wmma_code(const Operands& operands, bool swapped) {
  const std::string_view type = name_of(operands.format);
  const bool is_f16 = operands.format == Format::f16;
  const int rows = swapped ? operands.n : operands.m;
  const int columns = swapped ? operands.m : operands.n;
  return fmt::format(R"(
      wmma.load.a.sync.aligned.row.{0}.{1} {2}, [%d{6}];
      wmma.load.b.sync.aligned.col.{0}.global.{1} {3}, [%d{7}], {9};
      wmma.load.c.sync.aligned.{8}.{0}.f32 {4}, [%d3];
      wmma.mma.sync.aligned.row.col.{0}.{5} {4}, {2}, {3}, {4};
      wmma.store.d.sync.aligned.{8}.{0}.f32 [%d4], {4};)",
                     fmt::format("m{}n{}k{}", rows, columns, operands.k), type,
                     registers(0, is_f16 ? 8 : rows / 4), registers(8, is_f16 ? 8 : columns / 4),
                     registers(16, 8), is_f16 ? "f32.f32" : fmt::format("f32.{0}.{0}.f32", type),
                     swapped ? 2 : 1, swapped ? 1 : 2, swapped ? "col" : "row", operands.k);
}

// Fills in small integers, whose product is exact, and returns that.
Words add_integers(Operands& operands) {
  const auto numbers = [](int count, int step) {
    Numbers values;
    for (int index = 0; index < count; ++index) {
      values.push_back(index * step % 13 - 6);
    }
    return values;
  };
  const Numbers a = numbers(operands.m * operands.k, 5);
  const Numbers b = numbers(operands.n * operands.k, 7);
  Numbers c = numbers(operands.m * operands.n, 3);
  operands.add(a, b, c);
  Words expected;
  for (int at = 0; at < operands.m * operands.n; ++at) {
    for (int k = 0; k < operands.k; ++k) {
      c[at] += a[at / operands.n * operands.k + k] * b[at % operands.n * operands.k + k];
    }
    expected.push_back(std::bit_cast<std::uint32_t>(static_cast<float>(c[at])));
  }
  return expected;
}

TEST_CASE("mma multiplies fragments that ldmatrix loaded") {
  for (const Format format :
       {Format::f16, Format::bf16, Format::tf32, Format::e4m3, Format::e5m2}) {
    for (const int architecture : {89, 90}) {
      Operands operands{16, 8, static_cast<int>(32 / info(format).bytes), format};
      const Words expected = add_integers(operands);
      INFO(name_of(format) << " on sm_" << architecture);
      CHECK(operands.run(mma_code(operands.k, name_of(format)), architecture) == expected);
    }
  }
}

TEST_CASE("wmma multiplies in every shape") {
  for (Operands operands : {Operands{16, 16, 16, Format::f16}, Operands{32, 8, 16, Format::f16},
                            Operands{8, 32, 16, Format::bf16}, Operands{16, 16, 8, Format::tf32}}) {
    const Words expected = add_integers(operands);
    for (const bool swapped : {false, true}) {
      INFO(wmma_code(operands, swapped));
      CHECK(operands.run(wmma_code(operands, swapped)) == expected);
    }
  }
}

TEST_CASE("stmatrix and movmatrix transpose alike") {
  const Words out = Snippet{R"(
      mad.lo.u32 %r1, %t, 0x20002, 0x10000; mad.lo.u32 %r2, %t, 16, tile;
      stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%r2], {%r1}; bar.sync 0;
      ld.shared.u32 %r3, [%s]; st.u32 [%mine], %r3;
      movmatrix.sync.aligned.m8n8.trans.b16 %r4, %r1; st.u32 [%mine+128], %r4;)"}
                        .run()
                        .out;
  for (std::uint32_t lane = 0; lane < 32; ++lane) {
    const std::uint32_t first = lane % 4 * 16 + lane / 4;
    CHECK(out[lane] == (first | (first + 8) << 16));
    CHECK(out[32 + lane] == out[lane]);
  }
}

// Puts a dot product in the first element of a product of zeros.
void add_dot(Operands& operands, Numbers a, Numbers b, double start) {
  Numbers c(operands.m * operands.n);
  c[0] = start;
  a.resize(operands.m * operands.k);
  b.resize(operands.n * operands.k);
  operands.add(a, b, c);
}

TEST_CASE("a tensor core truncates below its architecture's last bit") {
  const auto dot = [](const Numbers& a, const Numbers& b, double start, int architecture) {
    Operands operands{16, 8, 16, Format::bf16};
    add_dot(operands, a, b, start);
    return std::bit_cast<float>(operands.run(mma_code(16, "bf16"), architecture)[0]);
  };
  const Numbers tiny(4, 0x1p-25);
  const Numbers ones(4, 1);
  CHECK(dot(tiny, ones, 1, 80) == 1);
  CHECK(dot(tiny, ones, 1, 90) == 1 + 0x1p-23F);
  CHECK(dot({0x1p-25, 0x1p-24}, ones, 1, 90) == 1);
  CHECK(std::isnan(dot({HUGE_VAL}, {0}, 1, 90)));
  CHECK(dot({HUGE_VAL, 0x1p127}, {-1, 0x1p127}, 1, 90) == -HUGE_VALF);
}

TEST_CASE("a tf32 wmma truncates after every four products, and an mma after eight") {
  // Two halves of the last bit add up to it only if they fall in one block.
  const auto dot = [](int n) {
    Operands operands{16, n, 8, Format::tf32};
    add_dot(operands, {0x1p-24, 0, 0, 0, 0x1p-24}, Numbers(8, 1), 1);
    return std::bit_cast<float>(
        operands.run(n == 8 ? mma_code(8, "tf32") : wmma_code(operands, false))[0]);
  };
  CHECK(dot(8) == 1 + 0x1p-23F);
  CHECK(dot(16) == 1);
}

TEST_CASE("from sm_90 to sm_110, an FP8 mma adds its accumulator by a rounded addition") {
  // The product is three quarters of the accumulator's last bit, which a tensor core would drop.
  const auto dot = [](int architecture) {
    Operands operands{16, 8, 32, Format::e4m3};
    add_dot(operands, {0.75}, {1}, 0x1p23);
    return std::bit_cast<float>(operands.run(mma_code(32, "e4m3"), architecture)[0]) - 0x1p23F;
  };
  for (const int architecture : {90, 100, 103, 110}) {
    CHECK(dot(architecture) == 1);
  }
  CHECK(dot(89) == 0);
  CHECK(dot(120) == 0);
}

TEST_CASE("wmma faults unless every row starts at a multiple of 16 bytes") {
  const auto load = [](int offset, int stride) {
    return Snippet{fmt::format("wmma.load.a.sync.aligned.row.m16n16k16.f16 {}, [%in+{}], {};",
                               registers(0, 8), offset, stride)}
        .run()
        .crash();
  };
  CHECK(load(16, 24) == "no crash");
  CHECK_CONTAINS(load(0, 18), "fault: thread 0 of block 0 uses a misaligned address, 4 bytes past");
  CHECK_CONTAINS(load(8, 16), "8 bytes past a multiple of 16");
  const std::string store =
      "wmma.store.d.sync.aligned.col.m16n16k16.f32 [%out], " + registers(0, 8);
  CHECK_CONTAINS(Snippet{store + ", 17;"}.run().crash(), "misaligned");
}

TEST_CASE("mma and wmma match recorded tensor cores bit for bit") {
  if (recorded_folder().empty()) {
    skip("no recorded GPU outputs");
    return;
  }
  struct Recording {
    Format format;
    const char* card;
    int architecture;
  };
  for (const auto& [format, card, architecture] :
       {Recording{Format::f16, "a100", 80}, Recording{Format::bf16, "h100", 90}}) {
    const TensorFile file = TensorFile::open(fmt::format(
        "{}/cases/tensor_core_dot.{}.{}.safetensors", recorded_folder(), name_of(format), card));
    const Numbers a = file.at("a").load().values();
    const Numbers b = file.at("b").load().values();
    const Numbers c = file.at("c").load().values();
    const Numbers recorded = file.at(fmt::format("good.{}.y", card)).load().values();
    const auto depth = std::ssize(a) / std::ssize(c);
    for (const int n : {8, 16}) {
      Operands operands{16, n, 16, format};
      for (std::ptrdiff_t at = 0; at < std::ssize(a); at += depth) {
        add_dot(operands, {a.begin() + at, a.begin() + at + depth},
                {b.begin() + at, b.begin() + at + depth}, c[at / depth]);
      }
      const Words out = operands.run(
          n == 8 ? mma_code(16, name_of(format)) : wmma_code(operands, false), architecture);
      int matches = 0;
      for (std::size_t index = 0; index < recorded.size(); ++index) {
        matches += out[index * 16 * n] == encode(recorded[index], Format::f32) ? 1 : 0;
      }
      INFO(card << ", n = " << n);
      CHECK(matches == 5000);
    }
  }
}

}  // namespace
}  // namespace numoracle::testing
