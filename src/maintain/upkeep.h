// Checkpoints, log clean-up and compaction, in the background of any process that writes. A failure
// is only counted: the write that set it off has succeeded.
#pragma once

#include <memory>
#include <mutex>

#include "commit/committer.h"

namespace keylake {

class Upkeep {
 public:
  Upkeep(const Files& files, Log& log, Committer& committer)
      : files_(files), log_(log), committer_(committer) {}

  // After each commit. `owner` keeps this alive while it works.
  void notice(int64_t version, const std::weak_ptr<void>& owner) noexcept;

  // Of `version`, at once.
  void checkpoint(const Version& version, std::chrono::milliseconds cleanup_slack);

 private:
  // `other` is the version of a checkpoint, written or only tried, that the log may not know of.
  bool is_checkpoint_due(const Definition& table, int64_t version, int64_t other) const;
  void work();
  void checkpoint_if_due(const Version& head, int64_t wanted_at);
  // False if nothing was due.
  bool compact_once(const Version& head);

  const Files& files_;
  Log& log_;
  Committer& committer_;
  std::atomic<int64_t> checkpoint_actions_ = 0;

  std::mutex mutex_;
  bool is_working_ = false;
  bool wants_checkpoint_ = false;
  std::string table_id_;  // Whose versions the next two are.
  int64_t checkpoint_tried_at_ = -1;
  int64_t next_look_version_ = 0;
  Duration next_look_time_{};
};

}  // namespace keylake
