// The key index against a plain map, on seeded keys.
#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "index/index_reader.h"
#include "index/index_writer.h"

namespace keylake {
namespace {

using Pairs = std::set<std::pair<Position, Position>>;

template <class Value>
SortedKeys sorted(const std::vector<Value>& values) {
  Keys keys;
  keys.values = RawVector<std::conditional_t<std::is_same_v<Value, Word>, Word, Text>>(
      values.begin(), values.end());
  keys.positions.resize(values.size());
  std::iota(keys.positions.begin(), keys.positions.end(), 0);
  return SortedKeys(std::move(keys));
}

Pairs pairs_of(const std::vector<Match>& matches) {
  Pairs pairs;
  for (const Match& match : matches) EXPECT_TRUE(pairs.emplace(match.probe, match.found).second);
  return pairs;
}

Pairs search(const EncodedIndex& index, size_t rows, const SortedKeys& probes,
             std::string_view signature = "id") {
  const ReadRanges read = [&](std::span<const RangeRead> ranges) {
    for (const auto& [offset, into] : ranges) {
      ASSERT_EQ(bytes_of(index.bytes).copy(into.data(), into.size(), offset), into.size());
    }
  };
  return pairs_of(IndexReader(index.place, signature, rows, read).find(probes, read));
}

template <class Make>
void expect_exact_answers(const Make& make_key) {
  for (const size_t count : {0, 1, 63, 64, 65, 129, 5000, 40000}) {
    std::mt19937_64 random(count);
    std::vector<decltype(make_key(random))> stored(count);
    std::ranges::generate(stored, [&] { return make_key(random); });
    std::multimap<decltype(make_key(random)), Position> model;
    for (Position row = 0; row < count; ++row) model.emplace(stored[row], row);
    const SortedKeys keys = sorted(stored);
    const EncodedIndex index = write_index(keys, "id");

    for (const size_t probe_count : {1, 200}) {
      decltype(stored) probes;
      Pairs expected;
      for (Position probe = 0; probe < probe_count; ++probe) {
        probes.push_back(count > 0 && probe % 2 == 0 ? stored[random() % count] : make_key(random));
        for (auto [same, end] = model.equal_range(probes.back()); same != end; ++same) {
          expected.emplace(probe, same->second);
        }
      }
      EXPECT_EQ(search(index, count, sorted(probes)), expected) << count << " keys";
      EXPECT_EQ(pairs_of(keys.find(sorted(probes))), expected) << count << " keys";
    }
  }
}

TEST(Index, FindsRandomWords) {
  expect_exact_answers([](auto& random) -> Word { return random(); });
}

TEST(Index, FindsWordsThatRepeatAcrossBlocks) {
  expect_exact_answers([](auto& random) -> Word { return random() % 300 - 150; });
}

TEST(Index, FindsWordsOfEveryMagnitude) {
  expect_exact_answers([](auto& random) -> Word {
    const Word word = random();
    return word >> (word % 60);
  });
}

TEST(Index, FindsTextsWithALongSharedPrefix) {
  expect_exact_answers(
      [](auto& random) { return std::string(40, 'p') + std::to_string(random() % 100000); });
}

TEST(Index, FindsTextsThatArePrefixesOfEachOtherOrHoldZeros) {
  expect_exact_answers([](auto& random) {
    std::string text(random() % 8 == 0 ? random() % 4 : random() % 20 + 6, '\0');
    for (char& byte : text) byte = std::string_view("\0\0a\xff", 4)[random() % 4];
    return text;
  });
}

TEST(Index, DamageAnywhereGivesTheRightAnswerOrCorrupt) {
  std::vector<Word> words(200);
  std::ranges::generate(words, std::mt19937_64(words.size()));
  const SortedKeys keys = sorted(words);
  EncodedIndex index = write_index(keys, "id");
  ASSERT_EQ(search(index, words.size(), keys).size(), words.size());
  for (char& byte : index.bytes) {
    byte ^= 0x10;
    EXPECT_THROW(search(index, words.size(), keys), Corrupt);
    byte ^= 0x10;
  }
}

TEST(Index, OfOtherColumnsIsRefused) {
  const SortedKeys keys = sorted(std::vector<Word>{1, 2});
  EXPECT_THROW(search(write_index(keys, "id"), 2, keys, "other"), Corrupt);
}

// Tables that exist hold these bytes. To change them, raise kIndexVersion and read both.
TEST(Index, KeepsItsFormat) {
  const std::vector<std::string> texts = {"ab", "a", "b"};
  EXPECT_EQ(hash_bytes(bytes_of(write_index(sorted(std::vector<Word>{7, 3, 900}), "id").bytes)),
            18123291031208679530U);
  EXPECT_EQ(hash_bytes(bytes_of(write_index(sorted(texts), "id").bytes)), 8858003874935266740U);
}

TEST(Filter, VectorCodeAgreesWithPortableCode) {
  std::vector<uint64_t> hashes(100000);
  std::ranges::generate(hashes, std::mt19937_64(hashes.size()));
  const auto added = std::span(hashes).first(hashes.size() / 2);
  const Filter portable(added, Instructions::kPortable);
  EXPECT_EQ(Filter(added).bytes(), portable.bytes());
  const std::vector<uint32_t> passed = portable.pass(hashes, Instructions::kPortable);
  EXPECT_EQ(portable.pass(hashes), passed);
  EXPECT_EQ(passed.at(added.size() - 1), added.size() - 1);
  EXPECT_LT(passed.size() - added.size(), added.size() / 400);
}

}  // namespace
}  // namespace keylake
