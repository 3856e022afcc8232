#include "log/entries.h"

#include <algorithm>

#include "base/fail.h"
#include "delta/entry.h"
#include "log/listing.h"
#include "runtime/fork.h"

namespace keylake {
namespace {

Cache& entries_of_process() {
  static constexpr size_t kBytes = 16 << 20;
  static const auto* const caches =
      new PerProcess<std::unique_ptr<Cache>>([] { return std::make_unique<Cache>(kBytes); });
  return *caches->get();
}

// Sorted.
Names ids_in(const delta::CommitInfo& info) {
  Names ids;
  for (const delta::MemberInfo& member : info.members) {
    ids.push_back(member.id);
    std::ranges::copy(member.parts, std::back_inserter(ids));
  }
  std::ranges::sort(ids);
  return ids;
}

}  // namespace

Entries::Texts Entries::fetch(int64_t first, int64_t count) const {
  Texts texts(count);
  const auto fetch_one = [&](size_t i) {
    texts[i] = store_.get_all(delta::entry_name(first + static_cast<int64_t>(i)));
    if (texts[i]) store_.meter().add(Meter::kEntriesRead);
  };
  files_.each(texts.size(), fetch_one, /*worth_threads=*/count > 16);
  return texts;
}

delta::Entry Entries::parse(int64_t number, const std::string& text) try {
  return delta::parse_entry(text);
} catch (const Corrupt& error) {
  error.rethrow_in(fmt::format("the log entry {} is damaged", delta::entry_name(number)));
}

void Entries::for_each(int64_t first, int64_t last,
                       const std::function<void(int64_t, delta::Entry)>& visit) const {
  while (first <= last) {
    for (const auto& text : fetch(first, std::min(kWindow - 1, last - first) + 1)) {
      if (!text)
        fail<Expired>("the log no longer has version {}; the oldest that it has is {}", first,
                      Listing(store_, first).oldest_entry());
      visit(first, parse(first, *text));
      ++first;
    }
  }
}

bool Entries::still_stands(const Version& version) const {
  return version.number >= 0 && store_.get(delta::entry_name(version.number),
                                           Version::kEntryStartBytes) == version.entry_start;
}

Digest Entries::next_key(const Version& version) const {
  return Digest::of(store_.uri() + version.entry_start,
                    hash_word(files_.runtime().number()) ^ version.number);
}

std::shared_ptr<const std::string> Entries::recall_next(const Version& version) const {
  return entries_of_process().find<std::string>(next_key(version));
}

void Entries::remember_next(const Version& version, const std::string& text) const {
  // Only our own entries are sure to differ in their first bytes.
  if (version.entry_id.empty()) return;
  entries_of_process().put(next_key(version), std::make_shared<const std::string>(text),
                           text.size());
}

std::map<std::string, int64_t> Entries::find_ids(const Names& ids, int64_t since,
                                                 const Version& head) {
  std::map<std::string, int64_t> found;
  if (ids.empty() || since >= head.number) return found;
  const std::string& table_id = head.state.table().metadata().id;
  const auto search = [&](int64_t number, const Names& listed) {
    for (const std::string& id : ids) {
      if (std::ranges::binary_search(listed, id)) found.emplace(id, number);
    }
  };
  for (int64_t number = since + 1; number <= head.number && found.size() < ids.size(); ++number) {
    if (const auto listed = ids_.find<Names>(Digest::of(table_id, number))) {
      search(number, *listed);
      continue;
    }
    const int64_t first = number;
    while (number < head.number && number - first + 1 < kWindow &&
           !ids_.find<Names>(Digest::of(table_id, number + 1)))
      ++number;
    for_each(first, number, [&](int64_t version, const delta::Entry& entry) {
      note_ids(table_id, version, entry.info);
      search(version, ids_in(entry.info));
    });
  }
  return found;
}

void Entries::note_ids(const std::string& table_id, int64_t number, const delta::CommitInfo& info) {
  constexpr size_t kBytesPerId = 80;
  const auto ids = std::make_shared<const Names>(ids_in(info));
  ids_.put(Digest::of(table_id, number), ids, kBytesPerId * ids->size());
}

}  // namespace keylake
