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
#include "commit/turns.h"

namespace keylake {

class Committer {
 public:
  Committer(const Files& files, Log& log)
      : files_(files), runtime_(files.runtime()), log_(log), turns_(files.store(), runtime_) {}

  // Is told the version of each entry that this committer wins. Set it before the first commit.
  std::function<void(int64_t)> on_entry;

  // Tries until an attempt stands or the deadline passes. Throws what the change throws.
  Outcome commit(Submission submission);

 private:
  void wait_for_answer(Member& member);
  // Leads one attempt. The lock is held on entry and on return.
  void lead(Member& leader, std::unique_lock<std::mutex>& lock);
  // These return the members that now have their answers, who are none if the attempt was lost.
  Members attempt(const Members& candidates);
  Members attempt_on(VersionPtr base, bool is_guess, const Members& candidates);
  Members claim(const Version& base, const Group& group, Sealed& sealed);

  const Files& files_;
  Runtime& runtime_;
  Log& log_;

  std::mutex mutex_;
  std::condition_variable attempt_ended_;
  std::deque<Member*> queue_;
  std::optional<std::thread::id> leader_;

  // Only the leader uses these.
  Leftovers leftovers_;
  Turns turns_;
};

}  // namespace keylake
