#include "commit/committer.h"

#include <algorithm>

#include "base/fail.h"
#include "commit/token.h"

namespace keylake {
namespace {

using Stage = Member::Stage;

bool is_late(const Member* member) { return member->deadline.overdue() != nullptr; }

// Answers those who have given up. The others are planned again without them.
Members dismiss_late(Members members) {
  std::erase_if(members, [](Member* member) {
    member->failure = member->deadline.overdue();
    return member->was_let_down = !member->failure;
  });
  return members;
}

// Answers those whose guess about the table was wrong.
Members confirm_guesses(Members members, const State& head) {
  std::erase_if(members, [&](Member* member) {
    try {
      if (member->confirm) std::exchange(member->confirm, nullptr)(head);
      return true;
    } catch (...) {
      member->failure = std::current_exception();
      return false;
    }
  });
  return members;
}

Members answer(const Group& group, int64_t version) {
  for (Member* member : group.members()) member->outcome.version = version;
  return group.members();
}

}  // namespace

Outcome Committer::commit(Submission submission) {
  const Deadline::Scope scope(submission.deadline);
  // A rehearsal on the caller's own thread, so that the attempt, which others wait for, pays only
  // for what has changed since. A refusal here means nothing, as the state may be stale.
  try {
    const Span span(runtime_, "commit", "rehearse");
    submission.change.plan(log_.cached_head()->state);
  } catch (const Unavailable&) {
    throw;
  } catch (const Error&) {
    submission.deadline.check();
  }
  Member member{std::move(submission)};
  member.outcome.info = {.id = member.ticket ? member.ticket->id : runtime_.uuid().text(),
                         .attempts = 1,
                         .statements = {},
                         .parts = member.parts};
  wait_for_answer(member);
  if (member.failure) std::rethrow_exception(member.failure);
  if (member.earlier_version)
    return outcome_in(log_, *member.earlier_version, member.outcome.info.id).value();
  return std::move(member.outcome);
}

void Committer::wait_for_answer(Member& member) {
  const Span span(runtime_, "wait", "commit");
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
    runtime_.wait(attempt_ended_, lock, Deadline::kPoll);
    if (member.stage == Stage::kAnswered) break;
    lock.unlock();
    const std::exception_ptr late = member.deadline.overdue();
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
  Members taken;
  Members answered;
  try {
    leader.deadline.check();
    const auto turn = turns_.take(leader.deadline);
    {
      const std::scoped_lock relock(mutex_);
      const auto end = std::ranges::find_if_not(queue_, &Member::was_let_down);
      taken.assign(queue_.begin(), end == queue_.begin() ? queue_.end() : end);
      queue_.erase(queue_.begin(), queue_.begin() + std::ssize(taken));
      for (Member* member : taken) {
        member->stage = Stage::kInAttempt;
        member->was_let_down = false;
      }
    }
    const Duration start = runtime_.elapsed();
    answered = attempt(taken);
    if (answered.empty()) turns_.lost(runtime_.elapsed() - start);
  } catch (...) {
    // Nothing was claimed. If no attempt began, the trouble is the leader's alone.
    answered = taken.empty() ? std::vector{&leader} : taken;
    for (Member* member : answered) member->failure = std::current_exception();
  }
  if (!answered.empty()) turns_.rest();
  if (answered.size() >= taken.size()) leftovers_ = {};

  lock.lock();
  if (taken.empty()) std::erase(queue_, &leader);
  for (Member* member : answered) member->stage = Stage::kAnswered;
  std::erase_if(taken, [](const Member* member) { return member->stage == Stage::kAnswered; });
  for (Member* member : taken) member->stage = Stage::kQueued;
  queue_.insert(queue_.begin(), taken.begin(), taken.end());
  leader_.reset();
  attempt_ended_.notify_all();
}

Members Committer::attempt(const Members& candidates) {
  const Span span(runtime_, "commit", "attempt");
  // Until the claim, anyone's deadline ends the attempt.
  const Deadline anyones(runtime_, std::nullopt,
                         [&] { return std::ranges::any_of(candidates, is_late); });
  const Deadline::Scope scope(anyones);
  try {
    // To save a round trip, the head that was last seen is checked while the files are written.
    const bool is_guess = files_.store()->is_remote() && !turns_.is_losing();
    return attempt_on(is_guess ? log_.cached_head() : log_.read_head(), is_guess, candidates);
  } catch (const Cancelled&) {
    return dismiss_late(candidates);
  }
}

Members Committer::attempt_on(VersionPtr base, bool is_guess, const Members& candidates) {
  if (!is_guess) {
    if (Members wrong = confirm_guesses(candidates, base->state); !wrong.empty()) return wrong;
  }
  const Group group(log_, *base, candidates);
  Sealed sealed;
  std::exception_ptr unsealed;
  VersionPtr head = base;
  const auto work = [&](size_t task) {
    if (task == 1 && is_guess) head = log_.read_head();
    // Not on the attempt after a wrong guess, where it could be a round trip of its own.
    if (task == 2 && (is_guess || turns_.is_losing())) turns_.watch();
    if (task == 0 && !group.editors().empty()) try {
        // An attempt that is not the first has rivals about.
        sealed = seal(files_, base->state, group.state(), leftovers_,
                      {.preserves_data = group.preserves_data(),
                       .revives = group.revives(),
                       .is_hurried = files_.store()->is_remote() && !is_guess});
      } catch (const Error&) {
        unsealed = std::current_exception();
      }
  };
  files_.each(3, work, /*worth_threads=*/false);
  Deadline::current().check();  // The last moment to give up.
  if (!head->is(*base)) {
    sealed = {};
    return attempt_on(head, /*is_guess=*/false, candidates);
  }
  if (Members wrong = confirm_guesses(candidates, base->state); !wrong.empty()) return wrong;
  if (unsealed) std::rethrow_exception(unsealed);
  if (!group.editors().empty()) return claim(*base, group, sealed);
  // `base` was the head after every member's call began, so their answers stand on it.
  log_.sync(*base);
  return answer(group, base->number);
}

Members Committer::claim(const Version& base, const Group& group, Sealed& sealed) {
  // One member's cancel never fences a slot that others are waiting on.
  const Deadline everyones(runtime_, std::nullopt,
                           [&] { return std::ranges::all_of(group.editors(), is_late); });
  const Deadline::Scope scope(everyones);
  const auto keep_new_objects = [&] {
    for (const auto& object : sealed.new_objects) object->keep();
    leftovers_ = {};
  };
  sealed.entry.info = group.describe();
  try {
    if (!log_.claim(base, sealed.entry, sealed.state)) {
      for (Member* member : group.members()) ++member->outcome.info.attempts;
      return {};
    }
  } catch (const OutcomeUnknown& doubt) {
    keep_new_objects();
    for (Member* member : group.editors()) {
      const Token token(Token::Kind::kSlot, base.number + 1, member->outcome.info.id,
                        sealed.state.table().metadata().id);
      member->failure = std::make_exception_ptr(token.doubt(doubt.what()));
    }
    return group.editors();
  }
  keep_new_objects();
  if (on_entry) on_entry(base.number + 1);
  return answer(group, base.number + 1);
}

}  // namespace keylake
