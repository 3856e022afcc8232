#include "index/sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/bytes.h"

namespace keylake {
namespace {

using Items = std::span<SortItem>;

constexpr size_t kInsertionSortItems = 24;
// The buckets' write heads must fit the first-level cache.
constexpr int kMaxRadixBits = 11;

void insertion_sort(Items items) {
  for (size_t i = 1; i < items.size(); ++i) {
    const SortItem item = items[i];
    size_t hole = i;
    for (; hole > 0 && item.word < items[hole - 1].word; --hole) items[hole] = items[hole - 1];
    items[hole] = item;
  }
}

// The bits in which any two of the words differ.
uint64_t varying_bits(Items items) {
  uint64_t varying = 0;
  for (const SortItem& item : items) varying |= item.word ^ items.front().word;
  return varying;
}

// Highest digit first, with digits as wide as the items are many, so that two passes leave
// a million random words nearly in order. The result is in `items`.
void radix_sort(Items items, Items spare) {
  if (items.size() <= kInsertionSortItems) return insertion_sort(items);
  if (std::ranges::is_sorted(items, {}, &SortItem::word)) return;
  const auto width = static_cast<int>(std::bit_width(varying_bits(items)));
  const int bits = std::min({width, kMaxRadixBits, static_cast<int>(std::bit_width(items.size()))});
  const size_t buckets = size_t{1} << bits;
  const auto digit = [&](const SortItem& item) {
    return (item.word >> (width - bits)) & (buckets - 1);
  };

  std::array<uint32_t, size_t{1} << kMaxRadixBits> heads;
  std::fill_n(heads.begin(), buckets, 0);
  for (const SortItem& item : items) ++heads[digit(item)];
  uint32_t largest = 0;
  for (uint32_t bucket = 0, start = 0; bucket < buckets; ++bucket) {
    largest = std::max(largest, heads[bucket]);
    start += std::exchange(heads[bucket], start);
  }
  for (const SortItem& item : items) spare[heads[digit(item)]++] = item;

  if (largest <= kInsertionSortItems) {
    std::ranges::copy(spare, items.begin());
    return insertion_sort(items);
  }
  for (uint32_t bucket = 0, start = 0; bucket < buckets; start = heads[bucket++]) {
    const Items from = spare.subspan(start, heads[bucket] - start);
    const Items to = items.subspan(start, from.size());
    std::ranges::copy(from, to.begin());
    radix_sort(to, from);
  }
}

// Eight bytes from `offset`, padded with zeros, as a number that sorts as they do.
uint64_t word_at(std::string_view text, size_t offset) {
  uint64_t word = 0;
  if (offset + sizeof word <= text.size()) {
    word = load<uint64_t>(text.data() + offset);
  } else {
    text.copy(reinterpret_cast<char*>(&word), sizeof word, offset);
  }
  return __builtin_bswap64(word);
}

// Sorts by the eight bytes after the shared prefix, then settles each tie the same way.
void sort_by_text(std::span<const std::string_view> texts, Items items, Items spare, int depth) {
  constexpr int kMaxDepth = 12;
  if (items.size() <= 4 || depth == kMaxDepth) {
    std::ranges::sort(
        items, {}, [&](const SortItem& item) { return std::pair(texts[item.index], item.index); });
    return;
  }
  std::string_view prefix = texts[items.front().index];
  for (const SortItem& item : items) {
    prefix = prefix.substr(0, shared_prefix_length(prefix, texts[item.index]));
  }
  for (SortItem& item : items) item.word = word_at(texts[item.index], prefix.size());
  radix_sort(items, spare);
  for (size_t begin = 0, end = 0; begin < items.size(); begin = end) {
    while (end < items.size() && items[end].word == items[begin].word) ++end;
    const size_t tied = end - begin;
    if (tied == 1) continue;
    // When all tie, the texts are equal or differ in trailing zeros: another pass cannot help.
    sort_by_text(texts, items.subspan(begin, tied), spare.subspan(begin, tied),
                 tied == items.size() ? kMaxDepth : depth + 1);
  }
}

}  // namespace

RawVector<SortItem> sort_words(std::span<const uint64_t> words) {
  RawVector<SortItem> items(words.size());
  RawVector<SortItem> spare(words.size());
  for (uint32_t i = 0; i < words.size(); ++i) items[i] = {.word = words[i], .index = i};
  radix_sort(items, spare);
  return items;
}

RawVector<SortItem> sort_texts(std::span<const std::string_view> texts) {
  RawVector<SortItem> items(texts.size());
  RawVector<SortItem> spare(texts.size());
  for (uint32_t i = 0; i < texts.size(); ++i) items[i] = {.word = 0, .index = i};
  sort_by_text(texts, items, spare, 0);
  return items;
}

size_t shared_prefix_length(std::string_view left, std::string_view right) {
  const size_t limit = std::min(left.size(), right.size());
  size_t shared = 0;
  for (; shared + sizeof(uint64_t) <= limit; shared += sizeof(uint64_t)) {
    const uint64_t differ =
        load<uint64_t>(left.data() + shared) ^ load<uint64_t>(right.data() + shared);
    if (differ != 0) return shared + std::countr_zero(differ) / 8;
  }
  while (shared < limit && left[shared] == right[shared]) ++shared;
  return shared;
}

}  // namespace keylake
