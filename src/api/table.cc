#include "keylake/table.h"

#include <algorithm>

#include "api/handle.h"
#include "api/prepare.h"
#include "commit/token.h"
#include "data/types.h"
#include "ops/create.h"

namespace keylake {
namespace {

using detail::on_table;

Commit commit_of(int64_t version, const delta::CommitInfo& info) {
  Commit commit{.version = version,
                .timestamp = Timestamp(std::chrono::milliseconds(info.timestamp)),
                .operation = info.operation,
                .parameters = info.parameters,
                .engine = info.engine,
                .statements = {}};
  for (const delta::MemberInfo& member : info.members) {
    for (const auto& [operation, parameters, counts] : member.statements) {
      commit.statements.push_back({member.id, member.attempts, operation, parameters,
                                   counts.inserted, counts.updated, counts.deleted,
                                   counts.skipped});
    }
  }
  return commit;
}

}  // namespace

ops::TableDesign detail::design_of(const arrow::Schema& schema, const CreateOptions& create) {
  return {.schema = to_delta_schema(schema),
          .primary_key = create.primary_key,
          .partition_columns = create.partition_by,
          .unique = create.unique,
          .sequence_by = create.sequence_by,
          .deletion_vectors = create.deletion_vectors,
          .properties = create.properties};
}

Table detail::Access::create(const std::string& uri, const ops::TableDesign& design, bool exist_ok,
                             const Load& load, const OpenOptions& open, const WriteOptions& write) {
  auto handle = std::make_shared<Handle>(uri, open);
  Engine& engine = *handle->engine();
  const Call call(engine, write);
  const DefinitionPtr table = ops::define_table(design, engine.files.runtime());
  // Before any input is read.
  const VersionPtr head = engine.log.read_head();
  Table created(handle);
  if (is_replay(write, head->state)) {
    created.creation_ = call.replay_on(*head);
    return created;
  }
  ops::require_creatable(head->state, *table, exist_ok);
  created.creation_ =
      call.commit(std::make_unique<ops::Create>(table, exist_ok, load(call.preparing(table))), "");
  return created;
}

Table Table::create(const std::string& uri, const arrow::Schema& schema,
                    const CreateOptions& create, const OpenOptions& open,
                    const WriteOptions& write) {
  const auto load = [&](const Preparation& with) {
    return create.load ? prepare(*create.load, with) : nullptr;
  };
  return on_table(uri, [&] {
    return detail::Access::create(uri, detail::design_of(schema, create), create.exist_ok, load,
                                  open, write);
  });
}

Table Table::open(const std::string& uri, const OpenOptions& options) {
  return on_table(uri, [&] {
    auto handle = std::make_shared<detail::Handle>(uri, options);
    handle->engine()->log.read_head()->state.table();
    return Table(std::move(handle));
  });
}

const std::string& Table::uri() const { return handle_->uri(); }

detail::Vantage Table::vantage() const {
  const EnginePtr& engine = handle_->engine();
  const VersionPtr head = engine->log.read_head();
  return {.engine = engine,
          .version = head->number,
          .state = head->state,
          .now = time_now(engine->files)};
}

Receipt Table::write(const Statement& statement, const WriteOptions& options) const {
  return detail::calling(*handle_, options, [&](const Call& call) {
    Owner* const owner = handle_->owner();
    return owner != nullptr ? send_write(*owner, call, statement) : write_now(call, statement);
  });
}

Receipt Table::restore(int64_t version, const WriteOptions& options) const {
  return detail::calling(*handle_, options, [&](const Call& call) {
    Owner* const owner = handle_->owner();
    return owner != nullptr ? send(*owner, call, {Request::Restore{version}, options.txn})
                            : restore_now(call, version);
  });
}

std::optional<Receipt> Table::resolve(const std::string& token) const {
  return on_table(uri(), [&] {
    Engine& engine = *handle_->engine();
    const auto outcome = keylake::resolve(engine.log, engine.committer, Token(token));
    return outcome ? std::optional(receipt_for(*outcome)) : std::nullopt;
  });
}

std::map<std::string, int64_t> Table::io_stats() const {
  const Files& files = handle_->engine()->files;
  std::map<std::string, int64_t> stats = files.store()->meter().read();
  const Cache::Usage cache = files.cache().usage();
  stats.insert(
      {{"cache_hits", cache.hits}, {"cache_misses", cache.misses}, {"cache_bytes", cache.bytes}});
  return stats;
}

Snapshot Table::snapshot(std::optional<int64_t> version) const {
  return on_table(uri(), [&] {
    Log& log = handle_->engine()->log;
    const VersionPtr pinned = version ? log.read_version(*version) : log.read_head();
    pinned->state.table();
    return Snapshot(std::make_shared<const detail::Pin>(handle_, pinned));
  });
}

Snapshot Table::last_seen() const {
  const VersionPtr seen = handle_->engine()->log.cached_head();
  return seen->number < 0 ? snapshot()
                          : Snapshot(std::make_shared<const detail::Pin>(handle_, seen));
}

Snapshot Table::snapshot(Timestamp time) const {
  return on_table(uri(), [&] {
    return Snapshot(std::make_shared<const detail::Pin>(
        handle_, handle_->engine()->log.read_version_at(time.time_since_epoch().count())));
  });
}

std::vector<Commit> Table::history(std::optional<int64_t> limit) const {
  const int64_t last = version();
  return on_table(uri(), [&] {
    if (limit && *limit < 0) throw InvalidArgument("the limit is negative");
    std::vector<Commit> commits;
    Log& log = handle_->engine()->log;
    const auto read_from = [&](int64_t first) {
      commits.clear();
      log.entries().for_each(first, last, [&](int64_t version, const delta::Entry& entry) {
        commits.push_back(commit_of(version, entry.info));
      });
    };
    for (int64_t first = std::max<int64_t>(last + 1 - limit.value_or(last + 1), 0);;) {
      try {
        read_from(first);
        break;
      } catch (const Expired&) {
        first =
            std::max(first + 1, Listing(*handle_->engine()->files.store(), first).oldest_entry());
      }
    }
    std::ranges::reverse(commits);
    return commits;
  });
}

const std::string& Snapshot::uri() const { return pin_->uri(); }

detail::Vantage Snapshot::vantage() const { return pin_->vantage(); }

}  // namespace keylake
