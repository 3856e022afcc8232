#include "ops/merge.h"

#include "base/fail.h"
#include "base/json_writer.h"
#include "ops/admission.h"
#include "ops/repeats.h"

namespace keylake {

Merge::Merge(const Files& files, DefinitionPtr table, std::unique_ptr<Source> source,
             MergeRules rules, Deadline deadline)
    : table_(std::move(table)),
      source_(std::move(source)),
      rules_(std::move(rules)),
      deadline_(std::move(deadline)),
      join_(files, *source_, deadline_),
      superseded_(superseded_rows(*source_, deadline_)) {
  if (rules_.on_repeat == MergeRules::OnRepeat::kFail && !superseded_.empty()) {
    fail_on_key(
        *source_, superseded_.nth(0),
        fmt::format("is in the input more than once, first in row {} (counting from 0), and "
                    "{} rows in all repeat a key; remove them, or upsert with "
                    "on_duplicate set to last",
                    superseded_.nth(0), superseded_.size()));
  }
}

Edit Merge::plan(const State& state) {
  using OnMatch = MergeRules::OnMatch;
  require_same_table(*table_, state.table());
  Edit edit;
  std::vector<Position> probes;
  for (const FileMatches& in_file : join_.live(state)) {
    for (const Match& match : in_file.matches) probes.push_back(match.probe);
    if (rules_.on_match != OnMatch::kKeep) edit.hide.push_back(in_file.found());
  }
  const RowSet matched = RowSet::of(probes) - superseded_;
  if (rules_.on_match == OnMatch::kFail && !matched.empty()) {
    fail_on_key(*source_, matched.nth(0), "is already in the table; upsert to replace its row");
  }
  const RowSet replacing = rules_.on_match == OnMatch::kReplace ? matched : RowSet();
  const RowSet added = rules_.on_miss == MergeRules::OnMiss::kShow
                           ? source_->all_rows() - superseded_ - matched
                           : RowSet();
  edit.show = source_->addresses(replacing | added);

  delta::RowCounts counts{.inserted = static_cast<int64_t>(added.size()),
                          .updated = static_cast<int64_t>(replacing.size())};
  counts.deleted = static_cast<int64_t>(count_rows(edit.hide)) - counts.updated;
  counts.skipped =
      static_cast<int64_t>(source_->size()) - counts.inserted - counts.updated - counts.deleted;
  edit.statements.push_back(
      {.operation = rules_.operation,
       .parameters = {{"key", JsonWriter().strings(source_->key().names()).take()}},
       .counts = counts});
  return edit;
}

}  // namespace keylake
