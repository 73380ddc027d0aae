// Implements comparisons, tests and selections, on integers and floats.
#include "device/emulator/instructions/families.hpp"
#include "device/emulator/instructions/lanewise.hpp"
#include "device/emulator/instructions/real_operands.hpp"

namespace numoracle::device::emulator {
namespace {

// A comparison is the set of relations under which it holds.
constexpr u32 less = 1;
constexpr u32 equal = 2;
constexpr u32 greater = 4;
constexpr u32 unordered = 8;

template <typename T>
u32 related(T a, T b, u32 relations) {
  const u32 unless_less = a == b ? equal : (std::is_integral_v<T> || a > b ? greater : unordered);
  return truth(((a < b ? less : unless_less) & relations) != 0);
}

// The upper halves decide unless they are equal. Flipping `sign` orders signed ones.
u32 wide_related(Halves a, Halves b, u32 relations, u32 sign) {
  const bool by_low = a.high == b.high;
  return related(by_low ? a.low : a.high ^ sign, by_low ? b.low : b.high ^ sign, relations);
}

u32 singles_related(float a, float b, u32 relations, u32 kept) {
  return related(flushed(a, kept), flushed(b, kept), relations);
}

// The tests are in the order in which decode_test() lists them. Zero counts as normal.
template <typename T>
u32 passes_test(T a, u32 test) {
  const bool is_subnormal = std::fpclassify(a) == FP_SUBNORMAL;
  const bool results[] = {std::isfinite(a),
                          std::isinf(a),
                          !std::isnan(a),
                          std::isnan(a),
                          std::isfinite(a) && !is_subnormal,
                          is_subnormal};
  return truth(results[test]);
}

u32 selected(u32 a, u32 b, u32 predicate) {
  return (a & predicate) | (b & ~predicate);
}

Slot select(Decoder& d, Slot a, Slot b, Slot predicate) {
  Slot result = d.apply(select_word, {a.low_half(), b.low_half(), predicate});
  if (a.is_wide()) {
    result.high = d.apply(select_word, {a.high_half(), b.high_half(), predicate}).low;
  }
  return result;
}

u32 take_relations(Decoder& d) {
  // In this order, the set of each is its position plus one.
  if (const std::optional<int> choice =
          d.take_one_of({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu",
                         "gtu", "neu", "geu"})) {
    return *choice + 1;
  }
  constexpr u32 of_unsigned[] = {less, less | equal, greater, greater | equal};
  return of_unsigned[d.take_required({"lo", "ls", "hi", "hs"})];
}

Slot compare(Decoder& d, Slot a, Slot b, Type type, u32 relations, Slot kept, int element) {
  const Slot wanted = d.constant(relations);
  if (type.is(Format::f64)) {
    return d.apply(plain<related<double>>, {a, b, wanted});
  }
  if (type.is_real()) {
    const auto single = [&](Slot whole) {
      return element_of(d, type.is_half() ? flush_halves(d, whole, type, kept) : whole, type,
                        element);
    };
    return d.apply(vectorised<singles_related>, {single(a), single(b), wanted, kept});
  }
  if (type.is_wide()) {
    const Slot sign = d.constant(type.is_signed() ? sign_bit : 0);
    return d.apply(vectorised<wide_related>, {a, b, wanted, sign});
  }
  return d.apply(type.is_signed() ? vectorised<related<s32>> : vectorised<related<u32>>,
                 {d.extend(a, type), d.extend(b, type), wanted});
}

// Gives the comparison, then that of the upper halves or, if the type is no pair, its negation.
// Each is combined with the last operand if a modifier says how.
Slots outcomes(Decoder& d, Type type, std::size_t count) {
  const u32 relations = take_relations(d);
  const std::optional<int> combination = d.take_one_of({"and", "or", "xor"});
  const Slot kept = take_flush(d, type);
  const Slot a = d.read(1, type);
  const Slot b = d.read(2, type);
  Slots results{compare(d, a, b, type, relations, kept, 0)};
  if (count == 2) {
    results.push_back(type.pair ? compare(d, a, b, type, relations, kept, 1)
                                : d.apply(bit_xor, {results[0], d.constant(truth(true))}));
  }
  if (combination) {
    const Operation operations[] = {bit_and, bit_or, bit_xor};
    for (Slot& result : results) {
      result = d.apply(operations[*combination], {result, d.read(3, predicate_type)});
    }
  }
  return results;
}

void decode_set_predicate(Decoder& d) {
  d.write_items(0, outcomes(d, d.take_type(), d.items(0).size()), predicate_type);
}

// True is 1.0 in a float, and all ones in an integer.
void decode_set(Decoder& d) {
  const Type to = d.take_type();
  const Type from = d.take_type();
  const Slots results = outcomes(d, from, from.pair ? 2 : 1);
  Slot result = from.pair ? join_elements(d, results[0], results[1], from) : results[0];
  if (to.is_real()) {
    const u32 half_ones = to.is(Format::f16) ? 0x3c003c00 : 0x3f803f80;
    result = d.apply(bit_and, {result, d.constant(to.is_half() ? half_ones : bits_of(1))});
  }
  d.write(result, to);
}

void decode_select_by_sign(Decoder& d) {
  const Type type = d.take_type();
  const Type tested = d.take_type();
  const Slot holds = compare(d, d.read(3, tested), d.constant(0), tested, greater | equal,
                             take_flush(d, tested), 0);
  d.write(select(d, d.read(1, type), d.read(2, type), holds), type);
}

void decode_test(Decoder& d) {
  const int test =
      d.take_required({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = d.take_type();
  d.write(d.apply(type.is_wide() ? plain<passes_test<double>> : plain<passes_test<float>>,
                  {d.read(1, type), d.constant(test)}),
          predicate_type);
}

void decode_select(Decoder& d) {
  const Type type = d.take_type();
  d.write(select(d, d.read(1, type), d.read(2, type), d.read(3, predicate_type)), type);
}

constexpr Mnemonic comparisons_table[] = {
    {"setp", decode_set_predicate},  {"set", decode_set},    {"selp", decode_select},
    {"slct", decode_select_by_sign}, {"testp", decode_test},
};

}  // namespace

const Operation select_word = vectorised<selected>;

Family comparison_family() {
  return comparisons_table;
}

}  // namespace numoracle::device::emulator
