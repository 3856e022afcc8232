#include "log/log.h"

#include <algorithm>

#include "base/at_exit.h"
#include "base/fail.h"
#include "delta/entry.h"
#include "log/advance.h"

namespace keylake {

VersionPtr Log::cached_head() const {
  const std::scoped_lock lock(mutex_);
  return head_;
}

void Log::publish(const VersionPtr& version, const VersionPtr& outdated) {
  std::unique_lock lock(mutex_);
  head_seen_at_ = files_.runtime().elapsed();
  if (version->number <= head_->number && head_ != outdated) return;
  const VersionPtr old = std::exchange(head_, version);
  lock.unlock();
  try {
    if (old->number >= 0) files_.forget(FileSet::diff(old->state.files, version->state.files));
  } catch (const Error&) {
    return;  // The cache will evict them in time.
  }
}

VersionPtr Log::read_head() {
  if (!store_.is_remote()) return catch_up();
  std::unique_lock lock(mutex_);
  const uint64_t wanted = reads_begun_ + 1;
  const uint64_t failures = failed_reads_;
  // A signal handler may ask on the reader's own thread.
  while (reader_ && reader_ != std::this_thread::get_id() && last_good_read_ < wanted) {
    files_.runtime().wait(read_ended_, lock, Deadline::kPoll);
    lock.unlock();
    Deadline::current().check();
    lock.lock();
    // Or each waiter would in turn wait out the retries of a store that is down.
    if (failed_reads_ != failures) throw Unavailable(read_failure_);
  }
  if (last_good_read_ >= wanted) return head_;
  const uint64_t number = ++reads_begun_;
  reader_ = std::this_thread::get_id();
  lock.unlock();

  VersionPtr head;
  const AtExit ended([&] {
    const std::scoped_lock relock(mutex_);
    if (head) last_good_read_ = std::max(last_good_read_, number);
    reader_.reset();
    read_ended_.notify_all();
  });
  try {
    head = catch_up();
  } catch (const Unavailable& error) {
    const std::scoped_lock relock(mutex_);
    ++failed_reads_;
    read_failure_ = error.what();
    throw;
  }
  return {head};
}

VersionPtr Log::catch_up() {
  std::unique_lock lock(mutex_);
  const VersionPtr cached = head_;
  const bool seen_just_now =
      files_.runtime().elapsed() - head_seen_at_ < std::chrono::milliseconds(300);
  lock.unlock();

  Advance advance(entries_, cached);
  while (const auto text = entries_.recall_next(advance.reached())) advance.apply(*text);
  // The table may have been deleted and made again, and then nothing that is cached holds.
  bool stands = false;
  std::optional<std::string> next;
  const auto ask = [&](size_t question) {
    if (question == 0) stands = entries_.still_stands(advance.reached());
    if (question == 1) next = entries_.fetch(advance.reached().number + 1, 1).front();
  };
  if (cached->number >= 0) files_.each(2, ask, /*worth_threads=*/false);
  if (stands && next) {
    advance.apply(*next);
    // A request for an entry that is not there costs less than a further round trip.
    store_.is_remote() ? advance.run_to_end(seen_just_now ? 4 : 16, Entries::kWindow)
                       : advance.run_to_end(1, 1);
  }
  const VersionPtr head = stands ? std::move(advance).finish(files_) : load();
  publish(head, cached);
  return head;
}

VersionPtr Log::load() {
  int64_t first = INT64_MAX;
  int64_t last = -1;
  bool has_checkpoint = false;
  for (const std::string& name : store_.list(delta::kLogFolder, "")) {
    has_checkpoint |= name.find(".checkpoint.") != std::string::npos;
    if (const auto number = delta::entry_version(name)) {
      first = std::min(first, *number);
      last = std::max(last, *number);
    }
  }
  if (has_checkpoint && first > 0) {
    throw Unsupported("the log's first entries are gone, and keylake cannot read checkpoints");
  }
  Advance advance(entries_, std::make_shared<const Version>());
  advance.run_to(last);
  advance.run_to_end(1, store_.is_remote() ? 16 : 1);
  return std::move(advance).finish(files_);
}

void Log::for_each_state(
    int64_t last,
    const std::function<void(int64_t, const delta::Entry&, const State&)>& visit) const {
  State state;
  entries_.for_each(0, last, [&](int64_t number, const delta::Entry& entry) {
    Replay replay(state);
    replay.apply(entry);
    state = std::move(replay).finish(files_);
    visit(number, entry, state);
  });
}

VersionPtr Log::read_version(int64_t number) {
  VersionPtr head = read_head();
  head->state.table();
  if (number < 0 || number > head->number) {
    fail<NotFound>("there is no version {}; the versions are 0 to {}", number, head->number);
  }
  if (number == head->number) return head;
  Advance advance(entries_, std::make_shared<const Version>());
  advance.run_to(number);
  return std::move(advance).finish(files_);
}

VersionPtr Log::read_version_at(int64_t timestamp) {
  const VersionPtr head = read_head();
  head->state.table();
  // Our own timestamps never fall, so the entries can be searched.
  int64_t at_or_before = -1;
  for (int64_t after = head->number + 1; after - at_or_before > 1;) {
    const int64_t middle = at_or_before + (after - at_or_before) / 2;
    entries_.for_each(middle, middle, [&](int64_t number, const delta::Entry& entry) {
      (entry.info.timestamp <= timestamp ? at_or_before : after) = number;
    });
  }
  if (at_or_before < 0) throw NotFound("the table did not yet exist at that time");
  return read_version(at_or_before);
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
