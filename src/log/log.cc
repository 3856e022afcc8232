#include "log/log.h"

#include <algorithm>

#include "base/fail.h"
#include "delta/entry.h"
#include "log/replay.h"

namespace keylake {
namespace {

constexpr size_t kEntryStartBytes = 128;
// Entries are fetched this many at a time, which bounds the memory that a long replay takes.
constexpr int64_t kFetchWindow = 128;

delta::Entry parse(int64_t number, const std::string& text) try {
  return delta::parse_entry(text);
} catch (const Corrupt& error) {
  error.rethrow_in(fmt::format("the log entry {} is damaged", delta::entry_name(number)));
}

Version version_of(int64_t number, const delta::CommitInfo& info, std::string_view text) {
  return {.number = number,
          .timestamp = info.timestamp,
          .entry_id = info.id,
          .entry_start = std::string(text.substr(0, kEntryStartBytes))};
}

}  // namespace

VersionPtr Log::cached_head() const {
  const std::scoped_lock lock(mutex_);
  return head_;
}

void Log::publish(const VersionPtr& version, const VersionPtr& outdated) {
  const std::scoped_lock lock(mutex_);
  if (version->number > head_->number || head_ == outdated) head_ = version;
}

VersionPtr Log::read_head() {
  const VersionPtr cached = cached_head();
  // The table may have been deleted and made again, and then nothing that is cached holds.
  const VersionPtr head =
      still_stands(*cached) ? advance(cached, cached->number, /*and_beyond=*/true) : load();
  publish(head, cached);
  return head;
}

bool Log::still_stands(const Version& version) const {
  return version.number >= 0 &&
         store_.get(delta::entry_name(version.number), kEntryStartBytes) == version.entry_start;
}

VersionPtr Log::load() {
  int64_t first = INT64_MAX;
  int64_t last = -1;
  bool has_checkpoint = false;
  for (const std::string& name : store_.list(delta::kLogFolder)) {
    has_checkpoint |= name.find(".checkpoint.") != std::string::npos;
    if (const auto number = delta::entry_version(name)) {
      first = std::min(first, *number);
      last = std::max(last, *number);
    }
  }
  if (has_checkpoint && first > 0) {
    throw Unsupported("the log's first entries are gone, and keylake cannot read checkpoints");
  }
  return advance(std::make_shared<const Version>(), last, /*and_beyond=*/true);
}

void Log::for_each_text(int64_t first, int64_t last,
                        const std::function<void(int64_t, const std::string&)>& visit) const {
  for (; first <= last; first += kFetchWindow) {
    std::vector<std::optional<std::string>> texts(std::min(kFetchWindow - 1, last - first) + 1);
    files_.runtime().parallel_if(texts.size() > 16, texts.size(), [&](size_t i) {
      texts[i] = store_.get_all(delta::entry_name(first + static_cast<int64_t>(i)));
    });
    for (int64_t number = first; const std::optional<std::string>& text : texts) {
      if (!text) fail<Corrupt>("the log entry {} is missing", delta::entry_name(number));
      visit(number++, *text);
    }
  }
}

void Log::for_each_entry(int64_t first, int64_t last,
                         const std::function<void(int64_t, delta::Entry)>& visit) const {
  for_each_text(first, last, [&](int64_t number, const std::string& text) {
    visit(number, parse(number, text));
  });
}

void Log::for_each_state(
    int64_t last,
    const std::function<void(int64_t, const delta::Entry&, const State&)>& visit) const {
  State state;
  for_each_entry(0, last, [&](int64_t number, const delta::Entry& entry) {
    Replay replay(state);
    replay.apply(entry);
    state = std::move(replay).finish(files_);
    visit(number, entry, state);
  });
}

VersionPtr Log::advance(const VersionPtr& base, int64_t last, bool and_beyond) const {
  Replay replay(base->state);
  Version reached = *base;
  const auto apply = [&](int64_t number, const std::string& text) {
    delta::Entry entry = parse(number, text);
    if (!entry.info.id.empty() && entry.info.parent_id != reached.entry_id) {
      fail<Corrupt>("the log entry {} does not follow the one before it",
                    delta::entry_name(number));
    }
    reached = version_of(number, entry.info, text);
    replay.apply(std::move(entry));
  };
  for_each_text(base->number + 1, last, apply);
  while (and_beyond) {
    const auto text = store_.get_all(delta::entry_name(reached.number + 1));
    if (!text) break;
    apply(reached.number + 1, *text);
  }
  if (reached.number == base->number) return base;
  reached.state = std::move(replay).finish(files_);
  return std::make_shared<const Version>(std::move(reached));
}

VersionPtr Log::read_version(int64_t number) {
  VersionPtr head = read_head();
  head->state.table();
  if (number < 0 || number > head->number) {
    fail<NotFound>("there is no version {}; the versions are 0 to {}", number, head->number);
  }
  if (number == head->number) return head;
  return advance(std::make_shared<const Version>(), number, /*and_beyond=*/false);
}

VersionPtr Log::read_version_at(int64_t timestamp) {
  const VersionPtr head = read_head();
  head->state.table();
  // Our own timestamps never fall, so the entries can be searched.
  int64_t at_or_before = -1;
  for (int64_t after = head->number + 1; after - at_or_before > 1;) {
    const int64_t middle = at_or_before + (after - at_or_before) / 2;
    for_each_entry(middle, middle, [&](int64_t number, const delta::Entry& entry) {
      (entry.info.timestamp <= timestamp ? at_or_before : after) = number;
    });
  }
  if (at_or_before < 0) throw NotFound("the table did not yet exist at that time");
  return read_version(at_or_before);
}

VersionPtr Log::claim(const Version& base, const delta::Entry& entry, State next) {
  const std::string name = delta::entry_name(base.number + 1);
  const std::string text = delta::write_entry(entry);
  Version version = version_of(base.number + 1, entry.info, text);
  version.state = std::move(next);
  auto won = std::make_shared<const Version>(std::move(version));
  if (!store_.create(name, text)) try {
      // The entry that is there may be our own, from a request that was repeated.
      if (!still_stands(*won)) return nullptr;
      store_.sync(delta::kLogFolder);
    } catch (const Error& error) {
      throw OutcomeUnknown(error.what());
    }
  publish(won);
  const std::scoped_lock lock(mutex_);
  synced_entry_ = won->entry_start;
  return won;
}

void Log::sync(const Version& version) {
  {
    const std::scoped_lock lock(mutex_);
    if (version.number < 0 || synced_entry_ == version.entry_start) return;
  }
  store_.sync(delta::kLogFolder);
  const std::scoped_lock lock(mutex_);
  synced_entry_ = version.entry_start;
}

}  // namespace keylake
