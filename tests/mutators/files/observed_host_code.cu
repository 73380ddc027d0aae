// Code that a kernel never runs, and still observes. Each assertion holds for nvcc, and fails if
// what it observes is blanked.
#include <limits>
#include <string>
#include <type_traits>

#define PORTABLE(name) <cuda/std/name>
#include PORTABLE(limits)  // A macro names the header.

#define TYPE_OF(expression) decltype(expression)

struct Packet {
  static constexpr int lanes = 4;
};

std::true_type wide(Packet*);
__host__ __device__ std::false_type wide(...);
template <typename T>
struct IsWide : decltype(wide((T*)0)){};

template <typename T>
auto probe(T*) -> decltype(T::lanes, std::true_type{});
std::false_type probe(...);

// Only a trailing return type names the first, and the method that has one must go whole.
char narrow(Packet*);
template <typename T>
auto relay(T* pointer) -> decltype(narrow(pointer));
struct Named {
  auto name(std::string) -> decltype(std::string());
  int value;
};

// It is declared after its use, and found through its argument.
template <typename T>
using Tag = TYPE_OF(tag_of(T{}));
__host__ double tag_of(Packet) {
  return std::stod("1");
}

auto deduced() {
  return 'c';
}

float host_table[5];

struct Polymorphic {
  virtual int describe(int depth) const { return std::to_string(depth).size(); }
  std::string name() const { return "host"; }
  int value;
};

struct Handle {
  explicit Handle(int number) : number(number + std::stoi("1")) {}
  Handle(const Handle&) = delete;
  int number;
};

struct Empty {
  Empty() {}
  float value;
};

struct Metres {};
__device__ double operator*(Metres, Metres);
template <typename T>
using Square = decltype(T{} * T{});

template <>
struct cuda::std::numeric_limits<Metres> {
  static constexpr int digits = 77;
};
template <typename T>
constexpr int digits_of = cuda::std::numeric_limits<T>::digits;

struct Observed {
  static_assert(IsWide<Packet>::value && !IsWide<float>::value);
  static_assert(decltype(probe((Packet*)0))::value && !decltype(probe((int*)0))::value);
  static_assert(sizeof(relay((Packet*)0)) == 1 && sizeof(Named) == 4);
  static_assert(std::is_same_v<Tag<Packet>, double>);
  static_assert(sizeof(deduced()) == 1 && sizeof(host_table) == 20);
  static_assert(sizeof(Polymorphic) == 16);
  static_assert(std::is_constructible_v<Handle, int> && !std::is_copy_constructible_v<Handle>);
  static_assert(std::is_same_v<Square<Metres>, double> && digits_of<Metres> == 77);
};

__global__ void kernel(float* y) {
  __shared__ Empty shared;
  *y = shared.value + sizeof(Observed);
}
