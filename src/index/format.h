// What the index's writer and reader agree on. docs/format.md gives the layout:
// blocks, then a filter, then a directory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/hash.h"

namespace keylake {

constexpr std::string_view kIndexMagic = "KLIX";
constexpr uint8_t kIndexVersion = 1;
constexpr size_t kKeysPerIndexBlock = 64;

enum IndexFlags : uint8_t { kHasTextKeys = 1, kHasSequences = 2 };

// Seeded by its number, so that a block in the wrong place fails too.
inline uint32_t block_checksum(std::string_view block, uint64_t number) {
  return static_cast<uint32_t>(hash_bytes(block, number));
}

// Flips the sign bit, so that unsigned order is signed order; it is its own inverse.
constexpr uint64_t flip_sign(uint64_t bits) { return bits ^ (uint64_t{1} << 63); }

// Where an index lies in its file. The checksum ties a copy of this to that very index.
struct IndexPlace {
  uint64_t offset = 0;
  uint64_t length = 0;
  uint64_t directory_length = 0;
  uint64_t directory_checksum = 0;

  std::string text() const;
  static std::optional<IndexPlace> parse(std::string_view text);
};

}  // namespace keylake
