#include "read/changed_rows.h"

#include <algorithm>

#include <arrow/scalar.h>
#include <arrow/table.h>

#include "base/fail.h"
#include "data/file_writer.h"
#include "data/row_streams.h"
#include "data/types.h"
#include "read/scan.h"

namespace keylake {
namespace {

delta::Schema readable_under(const Definition& table, delta::Schema columns) {
  for (delta::Field& column : columns) {
    const delta::Field* then = delta::find_stored_field(table.schema(), column.stored_name());
    if (then == nullptr || !delta::widens(then->type, column.type))
      column = {.name = "", .type = column.type};
  }
  return columns;
}

}  // namespace

const delta::Schema& change_columns() {
  using delta::Kind;
  static const auto& columns = *new delta::Schema{{kChangeTypeColumn, {Kind::kString}},
                                                  {"_commit_version", {Kind::kLong}},
                                                  {"_commit_timestamp", {Kind::kTimestamp}}};
  return columns;
}

void require_feedable(const delta::Schema& columns) {
  for (const delta::Field& ours : change_columns()) {
    if (delta::find_field(columns, ours.name) != nullptr)
      fail<Unsupported>("a table with a column '{}' cannot have a change feed", ours.name);
  }
}

void ChangedRows::pair_by_key(const Files& files) {
  constexpr uint64_t kBatchRows = 1 << 20;
  const Rows& removed = by_type[kDelete];
  if (removed.empty() || after->primary_key().empty() ||
      before->primary_key() != after->primary_key())
    return;
  const Key key = primary_key_of(*after, "");
  std::vector<RowSet> replaced(removed.size());
  const Rows pieces = pieces_of(files, by_type[kInsert]);
  for (auto next = pieces.begin(); next != pieces.end();) {
    Rows batch;
    for (uint64_t rows = 0; next != pieces.end() && rows < kBatchRows; ++next)
      rows += batch.emplace_back(*next).positions.size();
    const SortedKeys probes(key.encode(*read_rows(files, batch, key.columns())));
    std::vector<RowSet> replacing(removed.size());
    files.each(removed.size(), [&](size_t i) {
      std::vector<Position> found;
      std::vector<Position> finders;
      for (const Match& match : files.find(removed[i].file, key, probes)) {
        if (!removed[i].positions.contains(match.found)) continue;
        found.push_back(match.found);
        finders.push_back(match.probe);
      }
      replaced[i] = replaced[i] | RowSet::of(found);
      replacing[i] = RowSet::of(finders);
    });
    RowSet numbers;
    for (const RowSet& some : replacing) numbers = numbers | some;
    by_type[kPostimage] = by_type[kPostimage] | numbered(batch, numbers);
  }
  for (size_t i = 0; i < removed.size(); ++i) {
    if (!replaced[i].empty()) by_type[kPreimage].push_back({removed[i].file, replaced[i]});
  }
  by_type[kDelete] = by_type[kDelete] - by_type[kPreimage];
  by_type[kInsert] = by_type[kInsert] - by_type[kPostimage];
}

RowStream ChangedRows::stream(const Files& files, const delta::Schema& columns) const {
  delta::Schema all = columns;
  all.push_back(change_columns().front());
  return chain(
      [&files, changed = *this, columns, schema = stored_schema(all), type = size_t{0}]() mutable {
        if (type == changed.by_type.size()) return RowStream();
        const Definition& table = type <= kPreimage ? *changed.before : *changed.after;
        const auto label =
            [schema, name = arrow::MakeScalar(std::string(kNames.at(type)))](const TablePtr& rows) {
              arrow::ChunkedArrayVector values = rows->columns();
              values.push_back(repeated(*name, rows->num_rows()));
              return arrow::Table::Make(schema, std::move(values), rows->num_rows());
            };
        return transform(
            stream_rows(files, changed.by_type.at(type++), readable_under(table, columns)), label);
      });
}

}  // namespace keylake
