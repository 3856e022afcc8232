#include "read/row_history.h"

#include <unordered_map>

#include "data/value_bytes.h"
#include "read/scan.h"

namespace keylake {
namespace {

using Kind = RowEvent::Kind;
using Tally = std::unordered_map<Digest, int64_t, Digest::Hash>;

// Those of `rows` for which test(digest of its values) holds.
Rows rows_by_digest(const Files& files, const Rows& rows, const delta::Schema& columns,
                    const std::function<bool(const Digest&)>& test) {
  Rows chosen;
  for (const FileRows& piece : pieces_of(files, rows)) {
    const std::vector<Digest> digests = row_digests(*files.read(piece, columns));
    std::vector<Position> positions;
    for (size_t row = 0; const Position position : piece.positions.positions()) {
      if (test(digests[row++])) positions.push_back(position);
    }
    if (!positions.empty()) chosen.push_back({piece.file, RowSet::of(positions)});
  }
  return chosen;
}

// Takes from `removed` and `written` the rows that have an equal on the other side, and returns the
// written ones of those.
Rows take_moved(const Files& files, const delta::Schema& columns, Rows& removed, Rows& written) {
  Tally left;
  Tally paired;
  rows_by_digest(files, removed, columns, [&](const Digest& row) { return ++left[row] < 0; });
  Rows moved = rows_by_digest(files, written, columns, [&](const Digest& row) {
    return left[row]-- > 0 && ++paired[row] > 0;
  });
  removed = rows_by_digest(files, removed, columns,
                           [&](const Digest& row) { return paired[row]-- <= 0; });
  written = written - moved;
  return moved;
}

}  // namespace

void trace_rows(const Files& files, const Log& log, int64_t last, Selection& rows,
                Selection* tombstones, const std::function<void(const RowEvent&)>& visit) {
  State before;
  log.for_each_state(last, [&](int64_t version, const delta::Entry& entry, const State& after) {
    const Edit edit = diff(std::exchange(before, after), after);
    const auto tell = [&](Kind kind, Rows some) {
      if (!some.empty()) visit({version, entry.info, kind, std::move(some)});
    };
    Rows removed = rows.select(FileSet().with(edit.hide));
    Rows written = rows.select(FileSet().with(edit.show));
    const bool rewrites =
        !entry.data_change || entry.info.id.empty() || !after.table().writes_deletion_vectors();
    if (rewrites && !removed.empty() && !written.empty()) {
      tell(Kind::kMoved, take_moved(files, after.table().schema(), removed, written));
    }
    tell(Kind::kRemoved, std::move(removed));
    tell(Kind::kWritten, std::move(written));
    if (tombstones != nullptr) tell(Kind::kBuried, tombstones->select(FileSet().with(edit.bury)));
  });
}

}  // namespace keylake
