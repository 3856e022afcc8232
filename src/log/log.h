// A table's `_delta_log`: reads its versions, and claims the next.
// Entry N can be created only once, so the log is one serial history. Threads can share this.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "log/entries.h"

namespace keylake {

class Log {
 public:
  explicit Log(const Files& files) : files_(files), store_(*files.store()), entries_(files) {}

  Entries& entries() { return entries_; }

  // The newest version that this log has seen, with no request.
  VersionPtr cached_head() const;
  // A version that was the newest at some moment during the call.
  VersionPtr read_head();
  // These throw NotFound if there is no such version.
  VersionPtr read_version(int64_t number);
  VersionPtr read_version_at(int64_t timestamp);

  // Visits each entry up to `last`, with the state that it leads to.
  void for_each_state(
      int64_t last,
      const std::function<void(int64_t, const delta::Entry&, const State&)>& visit) const;

  // The start of a commitInfo for the entry after `base`.
  delta::CommitInfo info_after(const Version& base) const;
  // Tries to make `entry`, which leads from `base` to `next`, the entry after `base`. Returns the
  // new version, or null if another writer was first. Throws OutcomeUnknown rather than guess;
  // after any other error the entry is not in the log and never will be.
  VersionPtr claim(const Version& base, const delta::Entry& entry, State next);
  // Fills the slot after `base` with an empty entry, unless it is filled.
  void fence(const Version& base);

  // Makes `version` survive a power cut, whoever wrote it.
  void sync(const Version& version);

 private:
  VersionPtr catch_up();
  VersionPtr load();
  void publish(const VersionPtr& version, const VersionPtr& outdated = nullptr);
  std::string fence_after(const Version& base) const;
  // What the slot after `base` holds for good. An empty slot is filled with `filler`.
  std::string settle(const Version& base, const std::string& filler);

  const Files& files_;
  Store& store_;
  Entries entries_;

  mutable std::mutex mutex_;
  VersionPtr head_ = std::make_shared<const Version>();
  Duration head_seen_at_{};
  std::string synced_entry_;

  // Threads share a read of the head that began after they asked.
  std::condition_variable read_ended_;
  std::optional<std::thread::id> reader_;
  uint64_t reads_begun_ = 0;
  uint64_t last_good_read_ = 0;
  uint64_t failed_reads_ = 0;
  std::string read_failure_;
};

}  // namespace keylake
