#include "commit/group.h"

#include <algorithm>

#include "base/fail.h"
#include "delta/features.h"
#include "store/provisional.h"

namespace keylake {
namespace {

bool commits_alone(const Edit& edit) {
  return edit.alone || edit.definition || edit.preserves_data;
}

void require_unvacuumed(const Rows& rows, const FileSet& present, int64_t cutoff) {
  for (const auto& [file, positions] : rows) {
    const int64_t written =
        file->provisional ? file->provisional->began() : file->info.modification_time;
    if (!file->draft && written < cutoff && present.find(file->id) == nullptr) {
      fail<Expired>(
          "the file {} was written before the cut-off of a vacuum, which may remove it; write the "
          "rows again",
          file->info.path);
    }
  }
}

void require_permitted(const State& state, const Edit& edit) {
  if (edit.empty() || !state.definition) return;
  const Definition& table = state.table();
  delta::require_writable(table.protocol(), table.metadata());
  if (!edit.revives) {
    require_unvacuumed(edit.show, state.files, state.vacuum_cutoff());
    require_unvacuumed(edit.bury, state.tombstones, state.vacuum_cutoff());
  }
  if (table.append_only() && !edit.preserves_data && count_rows(edit.hide) > 0) {
    fail<ConstraintViolation>("no row may be changed or deleted while {} is true",
                              delta::kAppendOnlyProperty);
  }
}

}  // namespace

Group::Group(Log& log, const Version& base, const Members& candidates)
    : log_(log), base_(base), state_(base.state) {
  for (Member* member : candidates) {
    member->failure = nullptr;
    member->outcome.committed = false;
    try {
      if (!plan(*member)) break;
    } catch (...) {
      member->failure = std::current_exception();
    }
    members_.push_back(member);
  }
}

bool Group::plan(Member& member) {
  const auto is_other = [&](const std::string& id) {
    return !id.empty() && state_.table().id() != id;
  };
  if (is_other(member.table_id) || (member.ticket && is_other(member.ticket->table_id))) {
    fail_as_remade();
  }
  member.earlier_version = earlier_version(member);
  if (member.earlier_version) return true;
  if (ids_.contains(member.outcome.info.id)) return false;
  member.outcome.repeated_parts = repeated_parts(member);
  if (!member.outcome.repeated_parts.empty()) return true;
  Member::Rehearsal rehearsal = std::exchange(member.rehearsal, {});
  const bool was_rehearsed = rehearsal.base.get() == &base_ && editors_.empty();
  Edit edit = was_rehearsed ? std::move(rehearsal.edit) : member.change.plan(state_);
  require_permitted(state_, edit);
  // A part that changes no row is recorded all the same, so that it cannot apply later.
  if (!edit.empty() || (!member.parts.empty() && !edit.replayed)) {
    if (!can_join(edit)) return false;
    state_ = state_.with(edit);
    member.outcome.committed = true;
    editors_.push_back(&member);
    ids_.insert(member.outcome.info.id);
    ids_.insert(member.parts.begin(), member.parts.end());
    blind_ = edit.blind;
    closed_ = commits_alone(edit);
    preserves_data_ = edit.preserves_data;
    revives_ = edit.revives;
  }
  member.outcome.replayed = edit.replayed;
  member.outcome.info.statements = std::move(edit.statements);
  return true;
}

std::optional<int64_t> Group::earlier_version(Member& member) const {
  if (!member.ticket) return std::nullopt;
  auto& [id, table_id, since] = *member.ticket;
  const auto found = log_.entries().find_ids({id}, since, base_);
  if (!found.empty()) return found.begin()->second;
  since = std::max(since, base_.number);
  return std::nullopt;
}

Names Group::repeated_parts(Member& member) const {
  const auto committed = log_.entries().find_ids(member.parts, member.parts_since, base_);
  if (committed.empty()) member.parts_since = std::max(member.parts_since, base_.number);
  Names repeated = member.parts;
  std::erase_if(repeated, [&](const std::string& part) {
    return !committed.contains(part) && !ids_.contains(part);
  });
  return repeated;
}

// Plain appends commit only with each other, because a
// reader that skips entries which change rows would lose them.
bool Group::can_join(const Edit& edit) const {
  return editors_.empty() || (!closed_ && !commits_alone(edit) && edit.blind == blind_);
}

delta::CommitInfo Group::describe() const {
  delta::CommitInfo info = log_.info_after(base_);
  info.blind_append = blind_;
  delta::RowCounts counts;
  for (const Member* member : editors_) {
    info.members.push_back(member->outcome.info);
    for (const delta::StatementInfo& statement : info.members.back().statements)
      counts += statement.counts;
  }
  const std::vector<delta::StatementInfo>& first = info.members.front().statements;
  if (info.members.size() > 1) {
    info.operation = "GROUP";
  } else if (first.size() == 1 || base_.number < 0) {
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
