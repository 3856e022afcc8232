#include "api/prepare.h"

#include <algorithm>
#include <thread>

#include <arrow/type.h>

#include "api/preparation.h"
#include "data/tables.h"
#include "ops/alter.h"
#include "ops/once.h"
#include "ops/script.h"

namespace keylake {
namespace {

// `found` is the table without any columns that the write adds, whose types a rival may yet choose.
template <class Write>
std::unique_ptr<Change> guarded(const Write& write, const Preparation& with,
                                const Definition& found) {
  delta::Schema given;
  if constexpr (requires { write.data; }) {
    const Names names = write.data.schema()->field_names();
    std::ranges::copy_if(found.schema(), std::back_inserter(given),
                         [&](const delta::Field& column) { return has_name(names, column.name); });
  }
  if constexpr (requires { write.overwrite_schema; }) {
    if (write.overwrite_schema) given.clear();
  }
  return std::make_unique<Guard>(with.files, operation_for(write, with), with.deadline,
                                 std::move(given));
}

// merge_schema is a change of definition, and then the write, in one script.
template <class Write>
std::unique_ptr<Change> with_new_columns(const Write& write, Preparation with) {
  auto widen = std::make_unique<ops::Alter>(
      std::nullopt, [columns = offered_columns(write, *with.table)](delta::Metadata& metadata) {
        ops::merge_columns(metadata, columns);
      });
  const State before{.definition = with.table};
  with.table = before.with(widen->plan(before)).definition;
  auto script = std::make_unique<ops::Script>();
  script->add(std::move(widen));
  script->add(guarded(write, with, before.table()));
  return script;
}

// Whether preparing it twice is possible, and costs no request.
bool is_repeatable(const Statement& statement) {
  const auto is_at_hand = [](const Data& data) {
    return data.table() && plain_bytes(*data.table()) <= Source::kDraftBytes;
  };
  const auto test = [&](const auto& write) {
    if constexpr (requires { write.data; }) return is_at_hand(write.data);
    if constexpr (requires { write.keys; }) return is_at_hand(write.keys);
    return true;
  };
  return std::visit(test, statement);
}

// Prepares the statement for the table as it was last seen, which saves a round trip. Nothing if
// the table turns out to have changed, or to refuse the statement.
std::optional<Receipt> write_on_a_guess(Engine& engine, const Statement& statement,
                                        const WriteOptions& options, const Deadline& deadline) {
  struct WrongGuess : std::exception {};
  const DefinitionPtr table = engine.log.cached_head()->state.definition;
  if (!table || is_replay(options, engine.log.cached_head()->state)) return std::nullopt;
  const auto confirm = [&](const State& head) {
    if (head.table().metadata().id != table->metadata().id || !head.table().has_layout_of(*table))
      throw WrongGuess();
  };
  std::unique_ptr<Change> change;
  try {
    change = with_mark(options,
                       prepare(statement, engine.files, table, deadline, time_now(engine.files)));
    return receipt_for(engine.committer.commit({.change = *change,
                                                .deadline = deadline,
                                                .table_id = table->metadata().id,
                                                .confirm = confirm}));
  } catch (const WrongGuess&) {
    return std::nullopt;
  } catch (const Error&) {
    if (change) throw;
    return std::nullopt;
  }
}

}  // namespace

std::unique_ptr<Change> prepare(const Statement& statement, const Files& files,
                                const DefinitionPtr& table, const Deadline& deadline, int64_t now) {
  const Preparation with{files, table, deadline, now};
  const auto change_for = [&](const auto& write) {
    if constexpr (requires { write.merge_schema; }) {
      if (write.merge_schema) return with_new_columns(write, with);
    }
    return guarded(write, with, *with.table);
  };
  return std::visit(change_for, statement);
}

int64_t time_now(const Files& files) { return files.runtime().now().time_since_epoch().count(); }

bool is_replay(const WriteOptions& options, const State& state) {
  if (!options.txn) return false;
  const auto& [application, number] = *options.txn;
  if (application.empty() || !is_utf8(application) || number < 0) {
    throw InvalidArgument("a txn needs a name in UTF-8, and a number that is not negative");
  }
  if (application == kVacuumMark) throw InvalidArgument("the txn 'keylake.vacuum' is vacuum's own");
  return state.has_reached(application, number);
}

std::unique_ptr<Change> with_mark(const WriteOptions& options, std::unique_ptr<Change> change) {
  if (!options.txn) return change;
  return std::make_unique<ops::Once>(options.txn->application, options.txn->number,
                                     std::move(change));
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
          .replayed = outcome.replayed,
          .attempts = outcome.info.attempts,
          .commit_id = outcome.committed ? outcome.info.id : ""};
}

Receipt replay_on(Engine& engine, const Version& version) {
  engine.log.sync(version);
  return {.version = version.number, .replayed = true, .attempts = 1, .commit_id = ""};
}

Receipt write_now(Engine& engine, const Statement& statement, const WriteOptions& options) {
  const Deadline deadline = deadline_for(options, engine.files.runtime());
  const Deadline::Scope scope(deadline);
  if (engine.files.store()->is_remote() && is_repeatable(statement)) {
    if (auto receipt = write_on_a_guess(engine, statement, options, deadline)) return *receipt;
  }
  const VersionPtr head = engine.log.read_head();
  const std::string& table_id = head->state.table().metadata().id;
  if (is_replay(options, head->state)) return replay_on(engine, *head);
  const auto change = with_mark(options, prepare(statement, engine.files, head->state.definition,
                                                 deadline, time_now(engine.files)));
  return receipt_for(engine.committer.commit({*change, deadline, table_id}));
}

}  // namespace keylake
