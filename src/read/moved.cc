#include "read/moved.h"

#include "read/digests.h"

namespace keylake {

Rows take_moved(const Files& files, const delta::Schema& columns, Rows& removed, Rows& written) {
  if (removed.empty() || written.empty()) return {};
  const uint64_t passes = Digests::passes_for(count_rows(removed) + count_rows(written));
  Digests old(files, removed, columns, Digests::Nulls::kEqual);
  Digests fresh(files, written, columns, Digests::Nulls::kEqual);
  Rows moved;
  for (uint64_t pass = 0; pass < passes; ++pass) {
    const std::vector<Digests::Row> left = old.rows(pass, passes);
    const std::vector<Digests::Row> right = fresh.rows(pass, passes);
    for (size_t i = 0, j = 0; i < left.size() && j < right.size();) {
      if (left[i].digest != right[j].digest) {
        ++(left[i].digest < right[j].digest ? i : j);
        continue;
      }
      old.mark(left[i++]);
      fresh.mark(right[j++]);
    }
    removed = removed - old.take_marked();
    moved = moved | fresh.take_marked();
  }
  written = written - moved;
  return moved;
}

}  // namespace keylake
