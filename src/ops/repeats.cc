#include "ops/repeats.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <fmt/core.h>

#include "data/tables.h"

namespace keylake {

RowSet superseded_rows(const Source& source, const Deadline& deadline) {
  RowSet superseded;
  for (size_t chunk = 0; chunk < source.chunk_count(); ++chunk) {
    deadline.check();
    const SortedKeysPtr sorted = source.keys(chunk);
    std::vector<Position> rows;
    for (const auto [begin, end] : sorted->repeats()) {
      for (size_t i = begin; i + 1 < end; ++i) {
        rows.push_back(source.first_row(chunk) + sorted->keys().positions[i]);
      }
    }
    superseded = superseded | RowSet::of(rows);
    for (size_t earlier = 0; earlier < chunk; ++earlier) {
      rows.clear();
      for (const Match& match : source.find(earlier, *sorted)) rows.push_back(match.found);
      superseded = superseded | RowSet::of(rows);
    }
  }
  return superseded;
}

void fail_on_key(const Source& source, Position row, std::string_view complaint) {
  const TablePtr key = source.read(RowSet::range(row, row + 1), source.key().columns());
  throw DuplicateKey(fmt::format("the key ({}) {}", describe_row(*key, 0), complaint),
                     must(key->CombineChunksToBatch()));
}

}  // namespace keylake
