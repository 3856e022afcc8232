#include "base/cache.h"

namespace keylake {

std::shared_ptr<const void> Cache::find(const Digest& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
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
  while (used_bytes_ + bytes > capacity_bytes_) erase(std::prev(slots_.end()));
  slots_.push_front({.key = key, .value = std::move(value), .bytes = bytes});
  by_key_.emplace(key, slots_.begin());
  used_bytes_ += bytes;
}

void Cache::erase(std::list<Slot>::iterator slot) {
  used_bytes_ -= slot->bytes;
  by_key_.erase(slot->key);
  slots_.erase(slot);
}

}  // namespace keylake
