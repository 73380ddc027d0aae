#include "oracle/bounds.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <new>
#include <vector>

namespace numoracle::oracle {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{1} << 21;

// Tiles ask for the same few sizes over and over. Handing back the block that was freed last keeps
// their work in cache, and spares the kernel from mapping fresh pages for each.
class Pool {
 public:
  static constexpr std::size_t classes = 20;  // Blocks of up to 2^19 values are kept.
  static constexpr std::size_t most_kept = std::size_t{1} << 22;

  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  ~Pool() {
    is_gone = true;
    for (const std::vector<double*>& blocks : free_) {
      std::ranges::for_each(blocks, release);
    }
  }

  // Touching a large block for the first time costs more than most work on it, in small pages.
  static double* allocate(std::size_t size) {
    const std::size_t bytes = size * sizeof(double);
    void* block = nullptr;
    if (posix_memalign(&block, bytes < huge_page ? cache_line : huge_page, bytes) != 0) {
      throw std::bad_alloc();
    }
    if (bytes >= huge_page) {
      madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
    }
    return static_cast<double*>(block);
  }

  static void release(double* block) { std::free(block); }

  double* take(std::size_t size_class) {
    std::vector<double*>& blocks = free_[size_class];
    if (blocks.empty()) {
      return allocate(std::size_t{1} << size_class);
    }
    double* block = blocks.back();
    blocks.pop_back();
    kept_ -= std::size_t{1} << size_class;
    return block;
  }

  void give(double* block, std::size_t size_class) {
    if (kept_ > most_kept) {
      return release(block);
    }
    free_[size_class].push_back(block);
    kept_ += std::size_t{1} << size_class;
  }

  static inline thread_local bool is_gone = false;  // A run may outlive its thread's pool.

 private:
  std::array<std::vector<double*>, classes> free_;
  std::size_t kept_ = 0;
};

thread_local Pool pool;

NUMORACLE_VECTORISED
void fill(double* values, std::size_t size, double value) {
  std::fill_n(values, size, value);
}

NUMORACLE_VECTORISED
std::size_t count_beyond(const double* lo, const double* hi, std::size_t size, double limit) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < size; ++i) {
    count += both(lo[i] >= -limit, hi[i] <= limit) ? 0 : 1;
  }
  return count;
}

}  // namespace

Doubles::Doubles(std::size_t size) : size_(size) {
  const std::size_t size_class = std::bit_width(std::max<std::size_t>(size, 8) - 1);
  if (size_class >= Pool::classes) {
    data_.reset(Pool::allocate(size), Pool::release);
    return;
  }
  data_.reset(pool.take(size_class), [size_class](double* block) {
    Pool::is_gone ? Pool::release(block) : pool.give(block, size_class);
  });
}

Doubles::Doubles(std::size_t size, double value) : Doubles(size) {
  fill(data(), size, value);
}

Doubles Doubles::slice(std::size_t first, std::size_t size) const {
  Doubles part;
  part.data_ = std::shared_ptr<double>(data_, data() + first);
  part.size_ = size;
  return part;
}

Bounds Bounds::exactly(const Doubles& numbers) {
  Bounds value{numbers, numbers};
  value.finite = all_finite(value);
  return value;
}

Bounds Bounds::slice(std::size_t start, std::size_t count) const {
  return {lo.slice(start, count), hi.slice(start, count), finite,
          first + static_cast<std::int64_t>(start)};
}

bool all_within(const Bounds& value, double limit) {
  return count_beyond(value.lo.data(), value.hi.data(), value.size(), limit) == 0;
}

bool all_finite(const Bounds& value) {
  return all_within(value, std::numeric_limits<double>::max());
}

}  // namespace numoracle::oracle
