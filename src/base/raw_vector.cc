#include "base/raw_vector.h"

#include <sys/mman.h>

#include <cstdlib>

namespace keylake {

void* allocate_raw(size_t bytes) {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  constexpr size_t kCacheLineBytes = 64;
  const bool huge = bytes >= kHugePageBytes * 3 / 4;
  const size_t alignment = huge ? kHugePageBytes : kCacheLineBytes;
  const size_t rounded = (bytes + alignment - 1) / alignment * alignment;
  void* memory = std::aligned_alloc(alignment, rounded);
  if (memory == nullptr) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, rounded, MADV_HUGEPAGE);
#endif
  return memory;
}

void free_raw(void* memory) noexcept { std::free(memory); }

}  // namespace keylake
