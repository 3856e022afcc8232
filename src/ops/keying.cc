#include "ops/keying.h"

#include <algorithm>

#include <arrow/array/util.h>
#include <arrow/table.h>

#include "base/fail.h"
#include "base/json_writer.h"
#include "data/tables.h"
#include "delta/features.h"
#include "ops/metadata.h"
#include "read/one_of.h"
#include "read/scan.h"

namespace keylake::ops {
namespace {

expr::Formula any_is_null(const delta::Schema& columns) {
  std::string text;
  for (const delta::Field& column : columns)
    text += (text.empty() ? "" : " OR ") + quoted_name(column.name) + " IS NULL";
  return expr::Formula(text);
}

Key checked_key(const Definition& table, const Names& columns) {
  require_key_types(table.metadata(), columns);
  return Key(select_columns(table.schema(), columns));
}

}  // namespace

SetKey::Work::Work(const Definition& table, const Files& files, const Key& key)
    : duplicates(files, key),
      nulls(files, table, any_is_null(key.indexed_columns()), {}, Deadline()) {}

Edit SetKey::plan(const State& state) {
  const Definition& table = state.table();
  Edit edit{
      .statements = {{"SET PRIMARY KEY", {{"columns", JsonWriter().strings(columns_).take()}}}}};
  delta::Metadata metadata = table.metadata();
  metadata.configuration.erase(delta::kSequenceProperty);
  set_primary_key(metadata, columns_);
  if (sequence_by_) set_sequence(metadata, *sequence_by_);
  if (metadata == table.metadata()) return edit;
  if (!table.primary_key().empty())
    fail<AlreadyExists>("the table has the key ({}); drop that first",
                        quoted_list(table.primary_key()));
  delta::require_writable(table.protocol(), table.metadata());
  edit.definition = define(std::move(metadata), table.protocol());

  const Key key = primary_key_of(*edit.definition, "");
  Work& work = work_.to(state, files_, key);
  if (const uint64_t nulls = work.nulls.count(state.files)) {
    fail<ConstraintViolation>("{} of the rows have a null in {}", nulls,
                              quoted_list(delta::names_of(key.indexed_columns())));
  }
  if (const Rows repeated = work.duplicates.select(state.files); !repeated.empty()) {
    const Position first = repeated.front().positions.nth(0);
    throw DuplicateKey(
        work.duplicates.describe(repeated) + "; deduplicate the table first",
        must(files_.read({repeated.front().file, RowSet::range(first, first + 1)}, key.columns())
                 ->CombineChunksToBatch()));
  }
  build_indexes(state.files, work);
  return edit;
}

void SetKey::build_indexes(const FileSet& files, Work& work) const {
  const Key& key = work.duplicates.key();
  Rows lacking;
  files.for_each([&](const LiveFile& live) {
    const File& file = *live.file;
    if (!file.draft && !file.info.tags.contains(key.tag()) && !work.indexed.contains(file.id))
      lacking.push_back({live.file, file.all_rows()});
  });
  files_.each_of(lacking, [&](size_t i) {
    Deadline::current().check();
    files_.index_beside(lacking[i].file, key);
  });
  for (const FileRows& some : lacking) work.indexed.insert(some.file->id);
}

Edit DropKey::plan(const State& state) {
  Edit edit{.statements = {{"DROP PRIMARY KEY"}}};
  delta::Metadata metadata = state.table().metadata();
  for (const std::string& property :
       {delta::kPrimaryKeyProperty, delta::kSequenceProperty, delta::kUniqueProperty})
    metadata.configuration.erase(property);
  if (metadata != state.table().metadata())
    edit.definition = define(std::move(metadata), state.table().protocol());
  state.tombstones.for_each(
      [&](const LiveFile& live) { edit.forget.push_back({live.file, live.file->all_rows()}); });
  return edit;
}

Deduplicate::Work::Work(const Definition& table, const Deduplicate& owner)
    : duplicates(owner.files_, checked_key(table, owner.on_)) {
  if (owner.keep_highest_) ranked_by = checked_key(table, {*owner.keep_highest_}).columns();
}

Edit Deduplicate::plan(const State& state) {
  Work& work = work_.to(state, *this);
  const Rows repeated = work.duplicates.select(state.files);
  const Key& key = work.duplicates.key();
  const SortedKeys sorted(key.encode(*read_rows(files_, repeated, key.columns())));
  // Equal values keep their order, and a null has no place and so is lowest.
  std::vector<Position> ranks(count_rows(repeated));
  if (!work.ranked_by.empty()) {
    const SortedKeys order(
        Key(work.ranked_by).encode(*read_rows(files_, repeated, work.ranked_by)));
    for (Position rank = 0; const Position row : order.keys().positions) ranks[row] = ++rank;
  }
  std::vector<Position> kept;
  for (const auto [begin, end] : sorted.repeats()) {
    kept.push_back(std::ranges::max(std::span(sorted.keys().positions).subspan(begin, end - begin),
                                    {}, [&](Position row) { return std::pair(ranks[row], row); }));
  }
  Edit edit{.hide = repeated - numbered(repeated, RowSet::of(kept))};
  edit.statements = {{"DEDUPLICATE",
                      {{"columns", JsonWriter().strings(on_).take()}},
                      {.deleted = static_cast<int64_t>(count_rows(edit.hide))}}};
  return edit;
}

}  // namespace keylake::ops
