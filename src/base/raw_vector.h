// A vector for bulk numbers and bytes. Growing it leaves the new elements unset, and large
// ones sit on huge pages that are used again: zeroing and page faults otherwise cost more than
// sorting does.
#pragma once

#include <cstddef>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

namespace keylake {

void* allocate_raw(size_t bytes);
void free_raw(void* memory, size_t bytes) noexcept;

template <class T>
struct RawAllocator {
  using value_type = T;

  RawAllocator() = default;
  template <class U>
  explicit RawAllocator(const RawAllocator<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(allocate_raw(count * sizeof(T))); }
  void deallocate(T* memory, size_t count) noexcept { free_raw(memory, count * sizeof(T)); }

  void construct(T* place) { new (place) T; }
  template <class Value>
  void construct(T* place, Value&& value) {
    new (place) T(std::forward<Value>(value));
  }

  bool operator==(const RawAllocator&) const = default;
};

template <class T>
using RawVector = std::vector<T, RawAllocator<T>>;

template <class T>
std::string_view bytes_of(const RawVector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace keylake
