// A thread-safe cache of immutable values that evicts the least recently used.
// What it holds never exceeds its capacity; a value that is in use outlives its eviction.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/hash.h"

namespace keylake {

class Cache {
 public:
  explicit Cache(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  // The value under `key`, or else the shared_ptr that `make` returns, which costs its
  // `memory_bytes()`. One key must always stand for one type. Racing callers may each make it.
  template <class T, class Make>
  std::shared_ptr<const T> get(const Digest& key, const Make& make) {
    if (auto found = find<T>(key)) return found;
    std::shared_ptr<const T> made = make();
    put(key, made, made->memory_bytes());
    return made;
  }

  // Null if it is absent.
  template <class T>
  std::shared_ptr<const T> find(const Digest& key) {
    return std::static_pointer_cast<const T>(find_any(key));
  }

  void put(const Digest& key, std::shared_ptr<const void> value, size_t bytes);
  void forget(const Digest& key);

  size_t capacity_bytes() const { return capacity_bytes_; }

  struct Usage {
    int64_t hits = 0;
    int64_t misses = 0;
    size_t bytes = 0;
  };
  Usage usage();

 private:
  struct Slot {
    Digest key;
    std::shared_ptr<const void> value;
    size_t bytes;
  };

  std::shared_ptr<const void> find_any(const Digest& key);
  void erase(std::list<Slot>::iterator slot);

  std::mutex mutex_;
  const size_t capacity_bytes_;
  Usage usage_;
  std::list<Slot> slots_;  // The most recently used first.
  std::unordered_map<Digest, std::list<Slot>::iterator, Digest::Hash> by_key_;
};

}  // namespace keylake
