// The quick ways of base/, against the plain ones.
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/raw_vector.h"
#include "base/row_set.h"

namespace keylake {
namespace {

TEST(JsonWriter, EscapesEachByteAtEachPlace) {
  for (int byte = 0; byte < 0x80; ++byte) {
    for (size_t place = 0; place < 20; ++place) {
      const std::string text = std::string(place, '!') + static_cast<char>(byte) + "#é]\"\n";
      EXPECT_EQ(JsonParser().parse(JsonWriter().string(text).take()).string(), text);
    }
  }
}

TEST(RowSet, TakesPositionsInAnyOrder) {
  for (const Position limit : {1U, 64U, 1000U, 70'000U, UINT32_MAX}) {
    std::mt19937 random(limit);
    std::vector<Position> given(2000);
    for (Position& position : given) position = random() % limit;
    const std::set<Position> distinct(given.begin(), given.end());
    EXPECT_EQ(RowSet::of(given).positions(), std::vector(distinct.begin(), distinct.end()));
  }
}

TEST(Crc32, OfALongTextAgreesWithTheDefinition) {
  std::string bytes;
  uint32_t crc = UINT32_MAX;
  for (uint32_t length = 0; length < 600; ++length) {
    ASSERT_EQ(crc32_of(bytes), ~crc);
    bytes += static_cast<char>(hash_word(length));
    crc ^= static_cast<uint8_t>(bytes.back());
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2) * 0xedb88320;
  }
}

TEST(RawVector, AHugeBlockIsUsedAgainButNeverShared) {
  constexpr size_t kBytes = 22 << 20;
  const auto address_of = [](const RawVector<char>& bytes) {
    return reinterpret_cast<uintptr_t>(bytes.data());
  };
  const uintptr_t freed = address_of(RawVector<char>(kBytes));
  const RawVector<char> first(kBytes);
  const RawVector<char> second(kBytes);
  EXPECT_EQ(address_of(first), freed);
  EXPECT_NE(address_of(second), freed);
}

}  // namespace
}  // namespace keylake
