#include "commit/group.h"

#include <algorithm>

#include "base/fail.h"
#include "delta/features.h"
#include "keylake/version.h"

namespace keylake {
namespace {

void require_permitted(const State& state, const Edit& edit) {
  if (edit.empty() || !state.definition) return;
  const Definition& table = state.table();
  delta::require_writable(table.protocol(), table.metadata());
  if (table.append_only() && count_rows(edit.hide) > 0) {
    fail<ConstraintViolation>("no row may be changed or deleted while {} is true",
                              delta::kAppendOnlyProperty);
  }
}

}  // namespace

Group::Group(const State& base, const std::vector<Member*>& candidates) : state_(base) {
  for (Member* member : candidates) {
    member->failure = nullptr;
    member->has_edit = false;
    try {
      if (!member->table_id.empty() && state_.table().metadata().id != member->table_id) {
        throw Conflict("the table was deleted and made again during the write");
      }
      Edit edit = member->change.plan(state_);
      require_permitted(state_, edit);
      if (!edit.empty()) {
        if (!can_join(edit)) break;
        state_ = state_.with(edit);
        member->has_edit = true;
        ++editors_;
        blind_ = edit.blind;
        closed_ = edit.definition != nullptr;
      }
      member->replayed = edit.replayed;
      member->info.statements = std::move(edit.statements);
    } catch (...) {
      member->failure = std::current_exception();
    }
    ++member->info.attempts;
    members_.push_back(member);
  }
}

// A change of definition commits alone. Plain appends commit only with each other, because a
// reader that skips entries which change rows would lose them.
bool Group::can_join(const Edit& edit) const {
  return editors_ == 0 || (!closed_ && !edit.definition && edit.blind == blind_);
}

delta::CommitInfo Group::describe(const Version& base, Runtime& runtime) const {
  delta::CommitInfo info;
  info.id = runtime.uuid().text();
  info.parent_id = base.entry_id;
  info.timestamp = std::max(runtime.now_millis(), base.timestamp);
  info.engine = fmt::format("keylake/{}", kVersion);
  info.blind_append = blind_;
  delta::RowCounts counts;
  for (const Member* member : members_) {
    if (!member->has_edit) continue;
    info.members.push_back(member->info);
    for (const delta::StatementInfo& statement : member->info.statements)
      counts += statement.counts;
  }
  const std::vector<delta::StatementInfo>& first = info.members.front().statements;
  if (info.members.size() > 1) {
    info.operation = "GROUP";
  } else if (first.size() == 1 || base.number < 0) {
    info.operation = first.front().operation;
    info.parameters = first.front().parameters;
  } else {
    info.operation = "TRANSACTION";
  }
  info.metrics = {{"numInsertedRows", std::to_string(counts.inserted)},
                  {"numUpdatedRows", std::to_string(counts.updated)},
                  {"numDeletedRows", std::to_string(counts.deleted)}};
  return info;
}

}  // namespace keylake
