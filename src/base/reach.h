// A length that was read from somewhere is tested against its object before memory is spent on it.
#pragma once

#include "base/range_read.h"

namespace keylake {

// If the range is long and the object ends before it does, throws as reading it would.
inline void require_reach(uint64_t offset, uint64_t length, const ReadRanges& read) {
  constexpr uint64_t kHarmlessBytes = 16 << 20;
  if (char last = 0; length > kHarmlessBytes) read({{{offset + length - 1, {&last, 1}}}});
}

}  // namespace keylake
