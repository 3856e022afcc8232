// Reading parts of one stored object, for code that knows no store.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace keylake {

// Fill `into` with the bytes that start at `offset`.
struct RangeRead {
  uint64_t offset;
  std::span<char> into;
};

// Does all of the reads, which ascend by offset, or throws.
using ReadRanges = std::function<void(std::span<const RangeRead>)>;

}  // namespace keylake
