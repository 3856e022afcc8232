#include "api/prepare.h"

#include <thread>

#include "ops/append.h"
#include "ops/merge.h"

namespace keylake {
namespace {

using OnMatch = MergeRules::OnMatch;
using OnMiss = MergeRules::OnMiss;
using OnRepeat = MergeRules::OnRepeat;

class Preparation {
 public:
  Preparation(const Files& files, const DefinitionPtr& table, const Deadline& deadline)
      : files_(files), table_(table), deadline_(deadline) {}

  std::unique_ptr<Change> operator()(const Insert& insert) const {
    if (table_->primary_key().empty())
      return std::make_unique<Append>(table_, rows(insert.data, {}));
    const bool ignore = insert.on_conflict == OnConflict::kIgnore;
    return merge(
        rows(insert.data, primary_key_of(*table_, "insert")),
        {"INSERT", ignore ? OnMatch::kKeep : OnMatch::kFail, OnMiss::kShow, OnRepeat::kFail});
  }

  std::unique_ptr<Change> operator()(const Upsert& upsert) const {
    const bool last = upsert.on_duplicate == OnDuplicate::kLast;
    return merge(
        rows(upsert.data, primary_key_of(*table_, "upsert")),
        {"UPSERT", OnMatch::kReplace, OnMiss::kShow, last ? OnRepeat::kTakeLast : OnRepeat::kFail});
  }

  std::unique_ptr<Change> operator()(const DeleteKeys& erase) const {
    const Key key = primary_key_of(*table_, "deleting by key");
    const RowStream keys = fit_input(erase.keys.stream(), key.columns(), OtherColumns::kIgnore);
    return merge(std::make_unique<Source>(files_, Layout::scratch(key.columns()), keys, key,
                                          deadline_, kChunkBytes),
                 {"DELETE", OnMatch::kHide, OnMiss::kSkip, OnRepeat::kTakeLast});
  }

 private:
  std::unique_ptr<Source> rows(const Data& data, std::optional<Key> key) const {
    return std::make_unique<Source>(
        files_, Layout::of(*table_),
        fit_input(data.stream(), table_->schema(), OtherColumns::kRefuse), std::move(key),
        deadline_);
  }

  std::unique_ptr<Change> merge(std::unique_ptr<Source> source, MergeRules rules) const {
    return std::make_unique<Merge>(files_, table_, std::move(source), std::move(rules), deadline_);
  }

  const Files& files_;
  const DefinitionPtr& table_;
  const Deadline& deadline_;
};

}  // namespace

std::unique_ptr<Change> prepare(const Statement& statement, const Files& files,
                                const DefinitionPtr& table, const Deadline& deadline) {
  return std::visit(Preparation(files, table, deadline), statement);
}

Deadline deadline_for(const WriteOptions& options, Runtime& runtime) {
  if (options.timeout && options.timeout->count() < 0)
    throw InvalidArgument("the timeout is negative");
  return {runtime, options.timeout,
          [cancel = options.cancel, interrupted = options.interrupted, noticed = Cancel(),
           caller = std::this_thread::get_id()] {
            if (interrupted && std::this_thread::get_id() == caller && !noticed.cancelled() &&
                interrupted()) {
              noticed.cancel();
            }
            return noticed.cancelled() || (cancel && cancel->cancelled());
          }};
}

Receipt receipt_for(const Outcome& outcome) {
  delta::RowCounts counts;
  for (const delta::StatementInfo& statement : outcome.info.statements) counts += statement.counts;
  return {.version = outcome.version,
          .inserted = counts.inserted,
          .updated = counts.updated,
          .deleted = counts.deleted,
          .skipped = counts.skipped,
          .attempts = outcome.info.attempts,
          .commit_id = outcome.committed ? outcome.info.id : ""};
}

Receipt write_now(Engine& engine, const Statement& statement, const WriteOptions& options) {
  const Deadline deadline = deadline_for(options, engine.files.runtime());
  const VersionPtr head = engine.log.read_head();
  head->state.table();
  const auto change = prepare(statement, engine.files, head->state.definition, deadline);
  return receipt_for(engine.committer.commit(*change, deadline));
}

}  // namespace keylake
