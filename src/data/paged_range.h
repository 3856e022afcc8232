// One range of a remote object, read through a cache in pages.
#pragma once

#include <string_view>

#include "base/cache.h"
#include "base/range_read.h"

namespace keylake {

class PagedRange {
 public:
  // `key` names the range, which starts at `offset` of its object.
  PagedRange(Cache& cache, Digest key, uint64_t offset, uint64_t length)
      : cache_(cache), key_(key), offset_(offset), length_(length) {}

  // As `fetch` would, which it calls once at most. The reads lie within the range.
  void read(std::span<const RangeRead> reads, const ReadRanges& fetch) const;
  // For a writer that has all its bytes at hand.
  void remember(std::string_view bytes) const;
  void forget() const;

 private:
  static constexpr uint64_t kPageBytes = 64 << 10;

  uint64_t page_count() const { return (length_ + kPageBytes - 1) / kPageBytes; }
  Digest key_of(uint64_t page) const { return {key_.high, key_.low + page}; }
  // Whether it can all be kept without pushing much else out.
  bool fits_whole() const { return length_ <= cache_.capacity_bytes() / 16; }

  Cache& cache_;
  Digest key_;
  uint64_t offset_;
  uint64_t length_;
};

}  // namespace keylake
