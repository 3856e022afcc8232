// The writes that share one attempt at one log entry.
#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "log/version.h"
#include "runtime/deadline.h"
#include "state/change.h"

namespace keylake {

// One caller's write, from its arrival to its answer.
struct Member {
  Change& change;
  const Deadline& deadline;
  const std::string& table_id;
  delta::MemberInfo info;

  // What the latest attempt found. It is the answer only once that attempt stands.
  std::exception_ptr failure{};
  bool has_edit = false;
  bool replayed = false;
  int64_t version = -1;

  enum class Stage : uint8_t { kQueued, kInAttempt, kAnswered } stage = Stage::kQueued;
};

class Group {
 public:
  // Plans the candidates in turn, each on the state that those before it leave, and stops at the
  // first that cannot share an entry with them.
  Group(const State& base, const std::vector<Member*>& candidates);

  const std::vector<Member*>& members() const { return members_; }
  bool has_edits() const { return editors_ > 0; }
  const State& state() const { return state_; }

  delta::CommitInfo describe(const Version& base, Runtime& runtime) const;

 private:
  bool can_join(const Edit& edit) const;

  State state_;
  std::vector<Member*> members_;
  size_t editors_ = 0;
  bool blind_ = false;
  bool closed_ = false;
};

}  // namespace keylake
