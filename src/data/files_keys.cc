// Files: keys, from an index where there is a sound one, and else from the key's columns.
#include <arrow/table.h>

#include "data/facts.h"
#include "data/files.h"
#include "data/paged_range.h"
#include "index/index_reader.h"

namespace keylake {
namespace {

PagedRange pages_of(Cache& cache, const File& file, const IndexPlace& place) {
  return {cache, cache_key(file, Fact::kIndexPages, place.directory_checksum), place.offset,
          place.length};
}

std::optional<IndexPlace> place_in(const File& file, const std::string& text) {
  const auto place = IndexPlace::parse(text);
  const auto size = static_cast<uint64_t>(file.info.size);
  return place && place->offset <= size && place->length <= size - place->offset ? place
                                                                                 : std::nullopt;
}

}  // namespace

template <class Use>
auto Files::with_index(const File& file, const Key& key, const Use& use) const {
  using Result = std::optional<std::invoke_result_t<Use, const IndexReader&, const ReadRanges&>>;
  const auto tag = file.info.tags.find(key.tag());
  if (tag == file.info.tags.end()) return Result();
  const ReadRanges fetch = [&](std::span<const RangeRead> ranges) {
    store_->meter().add(Meter::kIndexReads);
    reader(file)(ranges);
  };
  // A disk's pages are in the system's cache.
  const ReadRanges read = !store_->is_remote() ? fetch : [&](std::span<const RangeRead> ranges) {
    pages_of(*cache_, file, place_in(file, tag->second).value()).read(ranges, fetch);
  };
  try {
    const auto index =
        cache_->get<IndexReader>(cache_key(file, Fact::kIndex, key.signature_hash()), [&] {
          const auto place = place_in(file, tag->second);
          if (!place) throw Corrupt("it lies outside its file");
          return std::make_shared<IndexReader>(*place, key.signature(), file.rows, read);
        });
    return Result(use(*index, read));
  } catch (const Corrupt&) {
    // An index only saves work: the key columns give the same answer, or say what is wrong.
    return Result();
  } catch (const NotFound&) {
    return Result();
  }
}

std::vector<Match> Files::find(const FilePtr& file, const Key& key,
                               const SortedKeys& probes) const {
  auto matches = with_index(*file, key, [&](const IndexReader& index, const ReadRanges& read) {
    return index.find(probes, read);
  });
  return matches ? std::move(*matches) : keys_from_columns(file, key)->find(probes);
}

SortedKeysPtr Files::keys(const FilePtr& file, const Key& key) const {
  auto keys = with_index(*file, key, std::mem_fn(&IndexReader::keys));
  return keys ? std::make_shared<const SortedKeys>(std::move(*keys)) : keys_from_columns(file, key);
}

SortedKeysPtr Files::keys_from_columns(const FilePtr& file, const Key& key) const {
  const auto sort = [&] {
    return std::make_shared<const SortedKeys>(
        key.encode(*read({file, file->all_rows()}, key.indexed_columns())));
  };
  if (file->draft) return file->draft->keys(key, sort);
  {
    const std::scoped_lock lock(mutex_);
    keys_read_.insert(key.signature_hash());
  }
  return cache_->get<SortedKeys>(cache_key(*file, Fact::kKeys, key.signature_hash()), sort);
}

void Files::remember_index(const File& file, const IndexPlace& place,
                           std::string_view bytes) const {
  if (store_->is_remote()) pages_of(*cache_, file, place).remember(bytes);
}

std::set<uint64_t> Files::keys_read() const {
  const std::scoped_lock lock(mutex_);
  return keys_read_;
}

void Files::forget_indexes(const File& file) const {
  for (uint64_t signature : keys_read()) cache_->forget(cache_key(file, Fact::kKeys, signature));
  for (const auto& [name, text] : file.info.tags) {
    const auto place = name.starts_with(Key::kTagPrefix) ? place_in(file, text) : std::nullopt;
    if (!place) continue;
    const auto signature = parse_integer<uint64_t>(name.substr(Key::kTagPrefix.size()), 16);
    cache_->forget(cache_key(file, Fact::kIndex, signature.value_or(0)));
    if (store_->is_remote()) pages_of(*cache_, file, *place).forget();
  }
}

}  // namespace keylake
