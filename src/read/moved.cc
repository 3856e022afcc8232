#include "read/moved.h"

#include <algorithm>

#include "data/value_bytes.h"
#include "read/scan.h"

namespace keylake {
namespace {

constexpr uint64_t kRowsPerPass = 4 << 20;

// The removed rows, or the written ones.
class Side {
 public:
  struct Row {
    Digest digest;
    uint32_t piece;
    Position position;

    auto operator<=>(const Row&) const = default;
  };

  Side(const Files& files, const Rows& rows)
      : files_(files), pieces_(pieces_of(files, rows)), paired_(pieces_.size()) {}

  // Those whose digests fall to this pass, in order of those.
  std::vector<Row> rows(const delta::Schema& columns, uint64_t pass, uint64_t passes) const {
    std::vector<Row> rows;
    std::mutex mutex;
    files_.each_of(pieces_, [&](size_t piece) {
      Deadline::current().check();
      const std::vector<Digest> digests = row_digests(*files_.read(pieces_[piece], columns));
      const std::scoped_lock lock(mutex);
      for (size_t row = 0; const Position position : pieces_[piece].positions.positions()) {
        if (const Digest& digest = digests[row++]; digest.low % passes == pass)
          rows.push_back({digest, static_cast<uint32_t>(piece), position});
      }
    });
    std::ranges::sort(rows);
    return rows;
  }

  void pair(const Row& row) { paired_[row.piece].push_back(row.position); }

  Rows take_paired() {
    Rows rows;
    for (size_t piece = 0; piece < pieces_.size(); ++piece) {
      if (!paired_[piece].empty())
        rows.push_back({pieces_[piece].file, RowSet::of(std::exchange(paired_[piece], {}))});
    }
    return rows;
  }

 private:
  const Files& files_;
  Rows pieces_;
  std::vector<std::vector<Position>> paired_;
};

}  // namespace

Rows take_moved(const Files& files, const delta::Schema& columns, Rows& removed, Rows& written) {
  if (removed.empty() || written.empty()) return {};
  const uint64_t passes = (count_rows(removed) + count_rows(written)) / kRowsPerPass + 1;
  Side old(files, removed);
  Side fresh(files, written);
  Rows moved;
  for (uint64_t pass = 0; pass < passes; ++pass) {
    const std::vector<Side::Row> left = old.rows(columns, pass, passes);
    const std::vector<Side::Row> right = fresh.rows(columns, pass, passes);
    for (size_t i = 0, j = 0; i < left.size() && j < right.size();) {
      if (left[i].digest != right[j].digest) {
        ++(left[i].digest < right[j].digest ? i : j);
        continue;
      }
      old.pair(left[i++]);
      fresh.pair(right[j++]);
    }
    removed = removed - old.take_paired();
    moved = moved | fresh.take_paired();
  }
  written = written - moved;
  return moved;
}

}  // namespace keylake
