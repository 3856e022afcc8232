// A table's `_delta_log`: reads its versions, and claims the next.
// Entry N can be created only once, so the log is one serial history. Threads can share this.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "data/files.h"
#include "log/version.h"

namespace keylake {

class Log {
 public:
  explicit Log(const Files& files) : files_(files), store_(*files.store()) {}

  // The newest version that this log has seen, with no request.
  VersionPtr cached_head() const;
  // A version that was the newest at some moment during the call.
  VersionPtr read_head();
  // These throw NotFound if there is no such version.
  VersionPtr read_version(int64_t number);
  VersionPtr read_version_at(int64_t timestamp);

  // Calls `visit` with each entry from `first` to `last`, in order. They are fetched in parallel.
  void for_each_entry(int64_t first, int64_t last,
                      const std::function<void(int64_t, delta::Entry)>& visit) const;

  // The same from the first entry, with the state that each leads to.
  void for_each_state(
      int64_t last,
      const std::function<void(int64_t, const delta::Entry&, const State&)>& visit) const;

  // Tries to make `entry`, which leads from `base` to `next`, the entry after `base`. Returns the
  // new version, or null if another writer was first. Throws OutcomeUnknown rather than guess.
  VersionPtr claim(const Version& base, const delta::Entry& entry, State next);

  // Makes `version` survive a power cut, whoever wrote it.
  void sync(const Version& version);

 private:
  VersionPtr load();
  // Applies the entries after `base` up to `last`, and if `and_beyond`, all that follow.
  VersionPtr advance(const VersionPtr& base, int64_t last, bool and_beyond) const;
  bool still_stands(const Version& version) const;
  void for_each_text(int64_t first, int64_t last,
                     const std::function<void(int64_t, const std::string&)>& visit) const;
  void publish(const VersionPtr& version, const VersionPtr& outdated = nullptr);

  const Files& files_;
  Store& store_;
  mutable std::mutex mutex_;
  VersionPtr head_ = std::make_shared<const Version>();
  std::string synced_entry_;
};

}  // namespace keylake
