// The one commit loop: the only code that advances a table.
//
// Writes queue here. One waiter leads an attempt for all that are queued: it plans them on the
// head, seals the result and claims the next entry. Whoever arrives meanwhile joins the next
// attempt, as do all of a group that lost. No answer, not even a refusal, is given before its
// attempt stands, and an attempt falls inside each member's call, so calls are strictly
// serializable.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "commit/group.h"
#include "commit/seal.h"
#include "log/log.h"

namespace keylake {

struct Outcome {
  int64_t version;  // That holds the write; if it changed nothing, the one it ran on.
  bool committed;
  bool replayed;
  delta::MemberInfo info;
};

class Committer {
 public:
  Committer(const Files& files, Log& log) : files_(files), runtime_(files.runtime()), log_(log) {}

  // Tries until an attempt stands or the deadline passes. Throws what `change` throws.
  // `table_id`, unless it is empty, is that of the table in whose folder the change staged its
  // files.
  Outcome commit(Change& change, const Deadline& deadline, const std::string& table_id);

 private:
  void wait_for_answer(Member& member);
  // Leads one attempt. The lock is held on entry and on return.
  void lead(Member& leader, std::unique_lock<std::mutex>& lock);
  // Returns the members that now have their answers.
  std::vector<Member*> attempt(const VersionPtr& base, const std::vector<Member*>& candidates);
  std::vector<Member*> write_entry(const Version& base, const Group& group);

  const Files& files_;
  Runtime& runtime_;
  Log& log_;

  std::mutex mutex_;
  std::condition_variable attempt_ended_;
  std::deque<Member*> queue_;
  std::optional<std::thread::id> leader_;

  // Only the leader uses these.
  std::vector<Rewrite> rewrites_;
  Duration lost_attempt_time_{};
};

}  // namespace keylake
