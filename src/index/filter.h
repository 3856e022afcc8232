// A blocked Bloom filter: a key sets one bit in each of the eight lanes of one 32-byte block.
// It never misses a key that was added, and passes about one other in 800.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/raw_vector.h"

namespace keylake {

enum class Instructions : uint8_t { kPortable, kAvx2 };

// The best that this CPU has. All give the same answers.
Instructions best_instructions();

class Filter {
 public:
  static size_t bytes_for(uint64_t keys);

  explicit Filter(std::span<const uint64_t> hashes, Instructions use = best_instructions());
  // `bytes` are those of another filter.
  explicit Filter(RawVector<char> bytes) : bytes_(std::move(bytes)) {}

  std::string_view bytes() const { return bytes_of(bytes_); }

  // The indexes of the hashes that may have been added, ascending.
  std::vector<uint32_t> pass(std::span<const uint64_t> hashes,
                             Instructions use = best_instructions()) const;

 private:
  RawVector<char> bytes_;
};

}  // namespace keylake
