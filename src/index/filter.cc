#include "index/filter.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <cstring>

namespace keylake {
namespace {

using Block = std::array<uint32_t, 8>;

constexpr uint64_t kKeysPerBlock = 16;
// Far enough ahead to hide a read from memory.
constexpr size_t kPrefetchDistance = 24;
// Odd multipliers, one for each lane: the top five bits of the product choose its bit.
constexpr Block kSalts = {0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f,
                          0x165667b1, 0xd3a2646d, 0xfd7046c5, 0xb55a4f09};

// The offset of each hash's block. Asking for one starts to fetch a later one.
class Blocks {
 public:
  Blocks(const RawVector<char>& bytes, std::span<const uint64_t> hashes)
      : base_(bytes.data()), count_(bytes.size() / sizeof(Block)), hashes_(hashes) {}

  size_t operator[](size_t i) const {
    if (i + kPrefetchDistance < hashes_.size()) {
      __builtin_prefetch(base_ + offset(i + kPrefetchDistance));
    }
    return offset(i);
  }

 private:
  size_t offset(size_t i) const { return (((hashes_[i] >> 32) * count_) >> 32) * sizeof(Block); }

  const char* base_;
  uint64_t count_;
  std::span<const uint64_t> hashes_;
};

uint32_t lane_bit(uint64_t hash, size_t lane) {
  return 1U << ((static_cast<uint32_t>(hash) * kSalts[lane]) >> 27);
}

void add_portable(RawVector<char>& bytes, std::span<const uint64_t> hashes) {
  const Blocks blocks(bytes, hashes);
  for (size_t i = 0; i < hashes.size(); ++i) {
    char* place = bytes.data() + blocks[i];
    Block block;
    std::memcpy(block.data(), place, sizeof block);
    for (size_t lane = 0; lane < block.size(); ++lane) block[lane] |= lane_bit(hashes[i], lane);
    std::memcpy(place, block.data(), sizeof block);
  }
}

std::vector<uint32_t> pass_portable(const RawVector<char>& bytes,
                                    std::span<const uint64_t> hashes) {
  const Blocks blocks(bytes, hashes);
  std::vector<uint32_t> passed;
  for (uint32_t i = 0; i < hashes.size(); ++i) {
    Block block;
    std::memcpy(block.data(), bytes.data() + blocks[i], sizeof block);
    uint32_t missing = 0;
    for (size_t lane = 0; lane < block.size(); ++lane) {
      missing |= lane_bit(hashes[i], lane) & ~block[lane];
    }
    if (missing == 0) passed.push_back(i);
  }
  return passed;
}

#ifdef __x86_64__

[[gnu::target("avx2")]] __m256i load_lanes(const void* place) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(place));
}

[[gnu::target("avx2")]] __m256i lane_bits(uint64_t hash) {
  const __m256i products =
      _mm256_mullo_epi32(_mm256_set1_epi32(static_cast<int>(hash)), load_lanes(kSalts.data()));
  return _mm256_sllv_epi32(_mm256_set1_epi32(1), _mm256_srli_epi32(products, 27));
}

[[gnu::target("avx2")]] void add_avx2(RawVector<char>& bytes, std::span<const uint64_t> hashes) {
  const Blocks blocks(bytes, hashes);
  for (size_t i = 0; i < hashes.size(); ++i) {
    char* place = bytes.data() + blocks[i];
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(place),
                        _mm256_or_si256(load_lanes(place), lane_bits(hashes[i])));
  }
}

[[gnu::target("avx2")]] std::vector<uint32_t> pass_avx2(const RawVector<char>& bytes,
                                                        std::span<const uint64_t> hashes) {
  const Blocks blocks(bytes, hashes);
  const char* base = bytes.data();
  std::vector<uint32_t> passed;
  for (size_t i = 0; i < hashes.size(); ++i) {
    if (_mm256_testc_si256(load_lanes(base + blocks[i]), lane_bits(hashes[i])) != 0) {
      passed.push_back(static_cast<uint32_t>(i));
    }
  }
  return passed;
}

#endif

}  // namespace

Instructions best_instructions() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return Instructions::kAvx2;
#endif
  return Instructions::kPortable;
}

size_t Filter::bytes_for(uint64_t keys) { return (keys / kKeysPerBlock + 1) * sizeof(Block); }

Filter::Filter(std::span<const uint64_t> hashes, [[maybe_unused]] Instructions use)
    : bytes_(bytes_for(hashes.size())) {
  std::ranges::fill(bytes_, '\0');
#ifdef __x86_64__
  if (use == Instructions::kAvx2) {
    add_avx2(bytes_, hashes);
    return;
  }
#endif
  add_portable(bytes_, hashes);
}

std::vector<uint32_t> Filter::pass(std::span<const uint64_t> hashes,
                                   [[maybe_unused]] Instructions use) const {
#ifdef __x86_64__
  if (use == Instructions::kAvx2) return pass_avx2(bytes_, hashes);
#endif
  return pass_portable(bytes_, hashes);
}

}  // namespace keylake
