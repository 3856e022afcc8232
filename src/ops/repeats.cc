#include "ops/repeats.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <fmt/core.h>

#include "data/tables.h"

namespace keylake {

RowSet superseded_rows(const Source& source, const Deadline& deadline) {
  const std::vector<int64_t> sequences = source.sequences();
  const auto rank = [&](Position row) {
    return std::tuple(sequences.empty() ? 0 : sequences[row], !source.outranked().contains(row),
                      row);
  };
  RowSet superseded;
  for (size_t chunk = 0; chunk < source.chunk_count(); ++chunk) {
    deadline.check();
    const Position first = source.first_row(chunk);
    SortedKeysPtr sorted = source.keys(chunk);
    std::vector<Position> rows;
    for (const auto [begin, end] : sorted->repeats()) {
      const auto run = std::span(sorted->keys().positions).subspan(begin, end - begin);
      const Position best =
          std::ranges::max(run, {}, [&](Position row) { return rank(first + row); });
      for (const Position row : run) {
        if (row != best) rows.push_back(first + row);
      }
    }
    superseded = superseded | RowSet::of(rows);
    if (chunk > 0) sorted = keys_without(sorted, superseded, first);
    for (size_t earlier = 0; earlier < chunk; ++earlier) {
      rows.clear();
      for (const Match& match : source.find(earlier, *sorted)) {
        rows.push_back(std::ranges::min(match.found, first + match.probe, {}, rank));
      }
      superseded = superseded | RowSet::of(rows);
    }
  }
  return superseded;
}

void fail_on_key(const arrow::Table& key, std::string_view complaint) {
  throw DuplicateKey(fmt::format("the key ({}) {}", describe_row(key, 0), complaint),
                     must(key.CombineChunksToBatch()));
}

void fail_on_key(const Source& source, Position row, std::string_view complaint) {
  fail_on_key(*source.read(RowSet::range(row, row + 1), source.key().columns()), complaint);
}

}  // namespace keylake
