// A Python pickle, read as data. Nothing is imported and nothing is called: a call is only
// recorded, with its arguments. The opcodes are those that Python's pickletools module documents.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace numoracle::readers {

inline constexpr std::size_t max_pickled_objects = 4'000'000;

// Objects refer to each other by their place in Pickle::objects. They may be shared or form cycles.
using PickledId = std::uint32_t;

struct Pickled {
  enum class Kind {
    none,
    boolean,
    integer,
    real,
    string,
    list,        // A list or a tuple, of `items`.
    dict,        // `items` has keys and values in turn.
    global,      // `text` names a class or a function as "module.name".
    call,        // `callee` applied to `arguments`. `items` has what was then put into the result.
    persistent,  // `arguments` identifies an object that is kept outside the pickle.
    other,       // `text` names the Python type.
  };

  Kind kind = Kind::none;
  PickledId callee = 0;
  PickledId arguments = 0;
  std::int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<PickledId> items;
};

struct Pickle {
  std::vector<Pickled> objects;
  PickledId root = 0;

  const Pickled& operator[](PickledId id) const { return objects[id]; }
};

// Reads protocols 2 to 5. Throws InputError, starting with `name`, on anything else.
Pickle read_pickle(std::string_view bytes, const std::string& name);

}  // namespace numoracle::readers
