#include "commit/change_files.h"

#include "data/file_writer.h"
#include "read/changed_rows.h"
#include "read/moved.h"

namespace keylake {

const std::vector<FilePtr>& ChangeFiles::of(const Files& files, const State& base,
                                            const State& next, bool revives) {
  const auto same = [](const Rows& left, const Rows& right) {
    return (left - right).empty() && (right - left).empty();
  };
  Edit edit = diff(base, next);
  if (table_ && table_->has_layout_of(next.table()) && same(edit.hide, hidden_) &&
      same(edit.show, shown_))
    return written_;
  std::vector<FilePtr> written;
  if (!edit.hide.empty()) {
    ChangedRows changed{.by_type = {edit.hide, {}, {}, edit.show},
                        .before = base.definition,
                        .after = next.definition};
    if (revives && next.table().still_has(base.table().schema())) {
      take_moved(files, next.table().schema(), changed.by_type[ChangedRows::kDelete],
                 changed.by_type[ChangedRows::kInsert]);
    }
    changed.pair_by_key(files);
    Layout layout{.columns = next.table().schema(),
                  .partition_columns = next.table().partition_columns(),
                  .folder = "_change_data/"};
    const RowStream stream = changed.stream(files, layout.columns);
    layout.columns.push_back(change_columns().front());
    while (const TablePtr rows = next_chunk(stream, Deadline::current())) {
      for (const Placement::Part& part : write_files(files, layout, rows).parts)
        written.push_back(part.file);
    }
  }
  hidden_ = std::move(edit.hide);
  shown_ = std::move(edit.show);
  table_ = next.definition;
  written_ = std::move(written);
  return written_;
}

}  // namespace keylake
