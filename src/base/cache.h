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
    if (auto found = find(key)) return std::static_pointer_cast<const T>(std::move(found));
    std::shared_ptr<const T> made = make();
    put(key, made, made->memory_bytes());
    return made;
  }

  std::shared_ptr<const void> find(const Digest& key);
  void put(const Digest& key, std::shared_ptr<const void> value, size_t bytes);

 private:
  struct Slot {
    Digest key;
    std::shared_ptr<const void> value;
    size_t bytes;
  };

  void erase(std::list<Slot>::iterator slot);

  std::mutex mutex_;
  size_t capacity_bytes_;
  size_t used_bytes_ = 0;
  std::list<Slot> slots_;  // The most recently used first.
  std::unordered_map<Digest, std::list<Slot>::iterator, Digest::Hash> by_key_;
};

}  // namespace keylake
