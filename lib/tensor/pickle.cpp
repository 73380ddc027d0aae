#include "tensor/pickle.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "support/error.hpp"
#include "support/text.hpp"
#include "tensor/readers.hpp"

namespace numoracle::readers {
namespace {

enum class PickleOpcode : std::uint8_t {
  mark = '(',
  stop = '.',
  discard = '0',
  pop_mark = '1',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  empty_tuple = ')',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8A,
  short_binunicode = 0x8C,
  empty_set = 0x8F,
  additems = 0x90,
  frozenset = 0x91,
  newobj_ex = 0x92,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
  bytearray8 = 0x96,
};

class Unpickler {
 public:
  Unpickler(std::string_view bytes, std::string_view name) : bytes_(bytes), name_(name) {}

  Pickle read() {
    if (!bytes_.starts_with('\x80')) {
      throw InputError("{}: its pickle is damaged, or older than the protocol 2 of torch.save",
                       name_);
    }
    for (auto opcode = next_opcode(); opcode != PickleOpcode::stop; opcode = next_opcode()) {
      if (!push_plain_value(opcode)) {
        apply(opcode);
      }
    }
    pickle_.root = pop();
    return std::move(pickle_);
  }

 private:
  using Kind = Pickled::Kind;
  using Ids = std::vector<PickledId>;

  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError("{}: its pickle is damaged at byte {}: {}", name_, at_, cause);
  }

  std::string_view take(std::uint64_t count) {
    if (count > bytes_.size() - at_) {
      fail("it ends too early");
    }
    at_ += count;
    return bytes_.substr(at_ - count, count);
  }

  std::uint64_t number(std::size_t width) {
    return little_endian(std::as_bytes(std::span(take(width))));
  }

  PickleOpcode next_opcode() { return static_cast<PickleOpcode>(number(1)); }

  std::string line() {
    const std::string_view text = take(bytes_.find('\n', at_) - at_);
    take(1);
    return std::string(text);
  }

  void push(Pickled object) {
    if (pickle_.objects.size() == max_pickled_objects) {
      throw InputError("{}: its pickle has more than {} objects", name_,
                       with_commas(max_pickled_objects));
    }
    stack_.push_back(pickle_.objects.size());
    pickle_.objects.push_back(std::move(object));
  }

  Ids pop(std::size_t count) {
    if (count > stack_.size()) {
      fail("an operand is missing");
    }
    Ids top(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return top;
  }

  PickledId pop() { return pop(1).front(); }
  PickledId top() { return stack_.emplace_back(pop()); }

  Ids pop_to_mark() {
    if (marks_.empty()) {
      fail("a mark is missing");
    }
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void add_items(const Ids& items) {
    Ids& held = pickle_.objects[top()].items;
    held.insert(held.end(), items.begin(), items.end());
  }

  void recall(std::uint64_t slot) {
    const auto found = memo_.find(slot);
    if (found == memo_.end()) {
      fail("it recalls an object that it never stored");
    }
    stack_.push_back(found->second);
  }

  // Python writes an integer in two's complement, in as many bytes as it needs.
  Pickled signed_integer(std::size_t width) {
    if (width > 8) {
      take(width);
      return {.kind = Kind::other, .text = "int of more than 64 bits"};
    }
    const int unused = width == 0 ? 0 : static_cast<int>(64 - 8 * width);
    const auto value = static_cast<std::int64_t>(number(width) << unused) >> unused;
    return {.kind = Kind::integer, .integer = value};
  }

  Pickled big_endian_real() {
    std::string bytes(take(8));
    std::ranges::reverse(bytes);
    const std::uint64_t bits = little_endian(std::as_bytes(std::span(bytes)));
    return {.kind = Kind::real, .real = std::bit_cast<double>(bits)};
  }

  Pickled skipped_bytes(std::size_t length_width) {
    take(number(length_width));
    return {.kind = Kind::other, .text = "bytes"};
  }

  // Handles the opcodes that take nothing from the stack, and says whether this was one.
  bool push_plain_value(PickleOpcode opcode) {
    using enum PickleOpcode;
    switch (opcode) {
      case none:
        push({});
        break;
      case newtrue:
      case newfalse:
        push({.kind = Kind::boolean, .integer = opcode == newtrue ? 1 : 0});
        break;
      case binint1:
      case binint2:
        push({.kind = Kind::integer,
              .integer = static_cast<std::int64_t>(number(opcode == binint1 ? 1 : 2))});
        break;
      case binint:
      case long1:
        push(signed_integer(opcode == binint ? 4 : number(1)));
        break;
      case binfloat:
        push(big_endian_real());
        break;
      case binunicode:
      case short_binunicode:
        push({.kind = Kind::string,
              .text = std::string(take(number(opcode == binunicode ? 4 : 1)))});
        break;
      case binbytes:
      case short_binbytes:
        push(skipped_bytes(opcode == binbytes ? 4 : 1));
        break;
      case bytearray8:
        push(skipped_bytes(8));
        break;
      case empty_list:
      case empty_tuple:
        push({.kind = Kind::list});
        break;
      case empty_dict:
        push({.kind = Kind::dict});
        break;
      case empty_set:
        push({.kind = Kind::other, .text = "set"});
        break;
      case global: {
        const std::string module = line();
        push({.kind = Kind::global, .text = module + "." + line()});
        break;
      }
      default:
        return false;
    }
    return true;
  }

  void apply(PickleOpcode opcode) {
    using enum PickleOpcode;
    switch (opcode) {
      case proto:
      case frame:
        take(opcode == proto ? 1 : 8);
        break;
      case mark:
        marks_.push_back(stack_.size());
        break;
      case discard:
      case build:  // The attributes of an object are not needed to find its tensors.
        pop();
        break;
      case pop_mark:
        pop_to_mark();
        break;
      case binput:
      case long_binput:
        memo_[number(opcode == binput ? 1 : 4)] = top();
        break;
      case memoize:
        memo_.emplace(memo_.size(), top());
        break;
      case binget:
      case long_binget:
        recall(number(opcode == binget ? 1 : 4));
        break;
      case tuple:
        push({.kind = Kind::list, .items = pop_to_mark()});
        break;
      case tuple1:
      case tuple2:
      case tuple3:
        push({.kind = Kind::list,
              .items = pop(static_cast<int>(opcode) - static_cast<int>(tuple1) + 1)});
        break;
      case frozenset:
        push({.kind = Kind::other, .text = "frozenset", .items = pop_to_mark()});
        break;
      case append:
      case setitem:
        add_items(pop(opcode == append ? 1 : 2));
        break;
      case appends:
      case setitems:
      case additems:
        add_items(pop_to_mark());
        break;
      case stack_global: {
        // Both parts can be recalled for two bytes each, so a long name is cut.
        constexpr std::size_t longest = 100;
        const Ids parts = pop(2);
        push({.kind = Kind::global,
              .text = pickle_[parts[0]].text.substr(0, longest) + "." +
                      pickle_[parts[1]].text.substr(0, longest)});
        break;
      }
      case reduce:
      case newobj:
      case newobj_ex: {
        const Ids parts = pop(opcode == newobj_ex ? 3 : 2);
        push({.kind = Kind::call, .callee = parts[0], .arguments = parts[1]});
        break;
      }
      case binpersid:
        push({.kind = Kind::persistent, .arguments = pop()});
        break;
      default:
        fail(fmt::format("torch.save writes no opcode {:#04x}", static_cast<int>(opcode)));
    }
  }

  std::string_view bytes_;
  std::string_view name_;
  std::size_t at_ = 0;
  Pickle pickle_;
  Ids stack_;
  std::vector<std::size_t> marks_;  // Each is the height that the stack had at a mark.
  std::map<std::uint64_t, PickledId> memo_;
};

}  // namespace

Pickle read_pickle(std::string_view bytes, const std::string& name) {
  return Unpickler(bytes, name).read();
}

}  // namespace numoracle::readers
