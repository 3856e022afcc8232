#include "state/state.h"

namespace keylake {
namespace {

void set_dead(FileSet& files, const FilePtr& file, const RowSet& dead) {
  if (dead.size() == file->rows) {
    files.erase(file->id);
  } else {
    files.put(file, Mask(dead));
  }
}

}  // namespace

bool Edit::empty() const { return !definition && count_rows(hide) == 0 && count_rows(show) == 0; }

State State::with(const Edit& edit) const {
  State next = *this;
  if (edit.definition) next.definition = edit.definition;
  for (const auto& [file, positions] : edit.hide) {
    const LiveFile* live = next.files.find(file->id);
    if (live == nullptr || positions.empty()) continue;
    set_dead(next.files, file, live->mask.dead() | positions);
  }
  for (const auto& [file, positions] : edit.show) {
    if (positions.empty()) continue;
    const LiveFile* live = next.files.find(file->id);
    set_dead(next.files, file,
             (live != nullptr ? live->mask.dead() : file->all_rows()) - positions);
  }
  return next;
}

const Definition& State::table() const {
  if (!definition) throw NotFound("there is no table here; create it first");
  return *definition;
}

Rows State::live_rows() const {
  Rows rows;
  for (const LiveFile& live : files.in_order()) rows.push_back({live.file, live.live_rows()});
  return rows;
}

Edit diff(const State& before, const State& after) {
  Edit edit;
  if (after.definition != before.definition) edit.definition = after.definition;
  for (const FileChange& change : FileSet::diff(before.files, after.files)) {
    const FilePtr& file = (change.after ? change.after : change.before)->file;
    const RowSet was_live = change.before ? change.before->live_rows() : RowSet();
    const RowSet is_live = change.after ? change.after->live_rows() : RowSet();
    if (RowSet died = was_live - is_live; !died.empty()) edit.hide.push_back({file, died});
    if (RowSet born = is_live - was_live; !born.empty()) edit.show.push_back({file, born});
  }
  return edit;
}

}  // namespace keylake
