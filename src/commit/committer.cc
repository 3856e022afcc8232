#include "commit/committer.h"

#include <algorithm>

#include "base/fail.h"
#include "store/provisional.h"

namespace keylake {
namespace {

using Stage = Member::Stage;

// How soon a waiter notices that it must give up.
constexpr Duration kDeadlinePoll = std::chrono::milliseconds(20);

std::exception_ptr overdue(const Deadline& deadline) {
  try {
    deadline.check();
    return nullptr;
  } catch (const Cancelled&) {
    return std::current_exception();
  }
}

void keep_new_objects(const Sealed& sealed) {
  for (const auto& object : sealed.new_objects) object->keep();
}

}  // namespace

Outcome Committer::commit(Change& change, const Deadline& deadline, const std::string& table_id) {
  // A rehearsal on the caller's own thread, so that the attempt, which others wait for, pays only
  // for what has changed since. A refusal here means nothing, as the state may be stale.
  try {
    change.plan(log_.cached_head()->state);
  } catch (const Error&) {
    deadline.check();
  }
  Member member{.change = change,
                .deadline = deadline,
                .table_id = table_id,
                .info = {.id = runtime_.uuid().text(), .attempts = 0, .statements = {}}};
  wait_for_answer(member);
  if (member.failure) std::rethrow_exception(member.failure);
  return {.version = member.version,
          .committed = member.has_edit,
          .replayed = member.replayed,
          .info = std::move(member.info)};
}

void Committer::wait_for_answer(Member& member) {
  std::unique_lock lock(mutex_);
  if (leader_ == std::this_thread::get_id()) {
    throw InvalidArgument(
        "a signal handler cannot write through the handle whose write it interrupted");
  }
  queue_.push_back(&member);
  while (member.stage != Stage::kAnswered) {
    if (member.stage == Stage::kQueued && !leader_) {
      lead(member, lock);
      continue;
    }
    runtime_.wait(attempt_ended_, lock, kDeadlinePoll);
    if (member.stage == Stage::kAnswered) break;
    lock.unlock();
    const std::exception_ptr late = overdue(member.deadline);
    lock.lock();
    // A member leaves only between attempts.
    if (late && member.stage == Stage::kQueued) {
      std::erase(queue_, &member);
      std::rethrow_exception(late);
    }
  }
}

void Committer::lead(Member& leader, std::unique_lock<std::mutex>& lock) {
  leader_ = std::this_thread::get_id();
  lock.unlock();
  std::vector<Member*> taken;
  std::vector<Member*> answered;
  try {
    leader.deadline.check();
    // A slow write that keeps losing asks other processes for more and more patience.
    const auto turn = files_.store()->take_turn(2 * lost_attempt_time_, leader.deadline);
    {
      const std::scoped_lock relock(mutex_);
      taken.assign(queue_.begin(), queue_.end());
      queue_.clear();
      for (Member* member : taken) member->stage = Stage::kInAttempt;
    }
    const Duration start = runtime_.elapsed();
    answered = attempt(log_.read_head(), taken);
    lost_attempt_time_ = answered.empty() ? runtime_.elapsed() - start : Duration();
  } catch (...) {
    // Nothing was claimed. If no attempt began, the trouble is the leader's alone.
    answered = taken.empty() ? std::vector{&leader} : taken;
    for (Member* member : answered) member->failure = std::current_exception();
  }
  if (answered.size() >= taken.size()) rewrites_.clear();

  lock.lock();
  if (taken.empty()) std::erase(queue_, &leader);
  for (Member* member : answered) member->stage = Stage::kAnswered;
  std::erase_if(taken, [](const Member* member) { return member->stage == Stage::kAnswered; });
  for (Member* member : taken) member->stage = Stage::kQueued;
  queue_.insert(queue_.begin(), taken.begin(), taken.end());
  leader_.reset();
  attempt_ended_.notify_all();
}

std::vector<Member*> Committer::attempt(const VersionPtr& base,
                                        const std::vector<Member*>& candidates) {
  const Group group(base->state, candidates);
  if (group.has_edits()) return write_entry(*base, group);
  // `base` was read after every member's call began, so their answers stand on it.
  log_.sync(*base);
  for (Member* member : group.members()) member->version = base->number;
  return group.members();
}

std::vector<Member*> Committer::write_entry(const Version& base, const Group& group) {
  const auto is_late = [](const Member* member) {
    return member->has_edit && overdue(member->deadline);
  };
  const Deadline anyones(runtime_, std::nullopt,
                         [&] { return std::ranges::any_of(group.members(), is_late); });
  Sealed sealed;
  std::vector<Member*> leaving;
  try {
    sealed = seal(files_, base.state, group.state(), rewrites_, anyones);
    sealed.entry.info = group.describe(base, runtime_);
    anyones.check();  // The last moment to give up.
  } catch (const Cancelled&) {
    // The others are planned again without those who did.
    std::ranges::copy_if(group.members(), std::back_inserter(leaving), is_late);
    for (Member* member : leaving) member->failure = overdue(member->deadline);
    return leaving;
  }

  try {
    if (!log_.claim(base, sealed.entry, sealed.state)) return {};
  } catch (const OutcomeUnknown& doubt) {
    keep_new_objects(sealed);
    rewrites_.clear();
    for (Member* member : group.members()) {
      if (!member->has_edit) continue;
      member->failure = std::make_exception_ptr(OutcomeUnknown(
          fmt::format("{}; the write committed if version {} lists the id {} in the history",
                      doubt.what(), base.number + 1, member->info.id),
          fmt::format("1.{}.{}", base.number + 1, member->info.id)));
      leaving.push_back(member);
    }
    return leaving;
  }
  keep_new_objects(sealed);
  rewrites_.clear();
  for (Member* member : group.members()) member->version = base.number + 1;
  return group.members();
}

}  // namespace keylake
