#include "base/cache.h"

namespace keylake {

std::shared_ptr<const void> Cache::find_any(const Digest& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  ++(found == by_key_.end() ? usage_.misses : usage_.hits);
  if (found == by_key_.end()) return nullptr;
  slots_.splice(slots_.begin(), slots_, found->second);
  return found->second->value;
}

void Cache::put(const Digest& key, std::shared_ptr<const void> value, size_t bytes) {
  constexpr size_t kBookkeepingBytes = 160;
  bytes += kBookkeepingBytes;
  const std::scoped_lock lock(mutex_);
  if (const auto old = by_key_.find(key); old != by_key_.end()) erase(old->second);
  if (bytes > capacity_bytes_) return;
  while (usage_.bytes + bytes > capacity_bytes_) erase(std::prev(slots_.end()));
  slots_.push_front({.key = key, .value = std::move(value), .bytes = bytes});
  by_key_.emplace(key, slots_.begin());
  usage_.bytes += bytes;
}

void Cache::forget(const Digest& key) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) erase(found->second);
}

Cache::Usage Cache::usage() {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

void Cache::erase(std::list<Slot>::iterator slot) {
  usage_.bytes -= slot->bytes;
  by_key_.erase(slot->key);
  slots_.erase(slot);
}

}  // namespace keylake
