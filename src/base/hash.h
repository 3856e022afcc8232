// Hashes and checksums. Their values are stored in files, so none may ever change.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

namespace keylake {

// XXH3, 64 bits.
uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);

// A bijection that spreads every input bit over the whole word (the SplitMix64 finalizer).
constexpr uint64_t hash_word(uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

// XXH3, 128 bits: wide enough to stand for the bytes themselves.
struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  static Digest of(std::string_view bytes, uint64_t seed = 0);
  auto operator<=>(const Digest&) const = default;

  struct Hash {
    size_t operator()(const Digest& digest) const noexcept { return digest.low; }
  };
};

// The CRC-32 of Parquet's pages and of deletion vectors.
uint32_t crc32_of(std::string_view bytes);

}  // namespace keylake
