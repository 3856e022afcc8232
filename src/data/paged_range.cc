#include "data/paged_range.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace keylake {

void PagedRange::read(std::span<const RangeRead> reads, const ReadRanges& fetch) const {
  std::map<uint64_t, std::shared_ptr<const std::string>> pages;
  const auto need = [&](uint64_t begin, uint64_t end) {
    for (uint64_t page = begin / kPageBytes; page * kPageBytes < end; ++page) {
      if (!pages.contains(page)) pages[page] = cache_.find<std::string>(key_of(page));
    }
  };
  for (const auto& [offset, into] : reads) need(offset - offset_, offset - offset_ + into.size());
  // Reads that are scattered over it will soon want the rest too.
  const bool misses = std::ranges::any_of(pages, [](const auto& page) { return !page.second; });
  if (misses && fits_whole() && 8 * reads.size() >= page_count()) need(0, length_);

  std::vector<RangeRead> missing;
  for (auto& [page, bytes] : pages) {
    if (bytes) continue;
    const auto fresh =
        std::make_shared<std::string>(std::min(kPageBytes, length_ - page * kPageBytes), '\0');
    missing.push_back({offset_ + page * kPageBytes, *fresh});
    bytes = fresh;
  }
  if (!missing.empty()) fetch(missing);
  for (const auto& [offset, into] : missing) {
    const uint64_t page = (offset - offset_) / kPageBytes;
    cache_.put(key_of(page), pages.at(page), into.size());
  }
  for (const auto& [offset, into] : reads) {
    for (uint64_t done = 0; done < into.size();) {
      const uint64_t at = offset - offset_ + done;
      done +=
          pages.at(at / kPageBytes)->copy(into.data() + done, into.size() - done, at % kPageBytes);
    }
  }
}

void PagedRange::remember(std::string_view bytes) const {
  for (uint64_t page = 0; fits_whole() && page < page_count(); ++page) {
    const std::string_view some = bytes.substr(page * kPageBytes, kPageBytes);
    cache_.put(key_of(page), std::make_shared<const std::string>(some), some.size());
  }
}

void PagedRange::forget() const {
  for (uint64_t page = 0; page < page_count(); ++page) cache_.forget(key_of(page));
}

}  // namespace keylake
