#include "keylake/sync.h"

#include <numeric>

#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "api/handle.h"
#include "data/row_streams.h"
#include "data/types.h"
#include "read/changed_rows.h"
#include "state/offset.h"

namespace keylake {
namespace {

// The feed without its last `dropped` columns.
Data without_last(const std::shared_ptr<Scan>& changes, int dropped) {
  arrow::FieldVector fields = changes->schema()->fields();
  fields.resize(fields.size() - dropped);
  std::vector<int> kept(fields.size());
  std::iota(kept.begin(), kept.end(), 0);
  return as_reader(arrow::schema(fields), [changes, kept]() -> TablePtr {
    const BatchPtr batch = changes->next();
    return batch ? must(arrow::Table::FromRecordBatches({must(batch->SelectColumns(kept))}))
                 : nullptr;
  });
}

std::optional<Receipt> sync_once(const Table& source, const Table& target,
                                 const SyncOptions& options, const WriteOptions& write) {
  const Snapshot start = target.snapshot();
  const State& state = detail::Access::version(start)->state;
  const Offset offset = detail::on_table(target.uri(), [&] {
    const DomainValue text = state.domains.get(Offset::domain_of(options.stream), std::nullopt);
    if (state.table().primary_key().empty() || state.table().sequence_by())
      throw InvalidArgument("a copy needs a primary key, and no sequence_by");
    if (source.uri() == target.uri()) {
      throw InvalidArgument("a table cannot be a copy of itself");
    }
    if (!text && start.count() > 0)
      throw InvalidArgument(
          "it has rows that are not the source's; to replace them, reset the stream first");
    return Offset::parse(text);
  });
  Transaction tx = target.transaction(start.version(), write);
  ConsumeOptions batch = options.batch;
  batch.allow_empty = true;
  const std::shared_ptr<Scan> changes = tx.consume(source, options.stream, batch);
  const Data rows = without_last(changes, 3);
  if (!offset.position) {
    tx.write(Overwrite{.data = rows, .overwrite_schema = true, .on_duplicate = OnDuplicate::kLast});
  } else if (!are_among(state.table().schema(), *rows.schema())) {
    target.write(ResetOffset{options.stream}, {.timeout = write.timeout, .cancel = write.cancel});
    throw Conflict("the source has dropped or retyped a column, and is to be loaded anew");
  } else if (offset.loaded_rows) {
    tx.write(Upsert{.data = rows, .on_duplicate = OnDuplicate::kLast, .merge_schema = true});
  } else {
    tx.write(Upsert{.data = without_last(changes, 2),
                    .on_duplicate = OnDuplicate::kLast,
                    .delete_when = kChangeTypeColumn + " IN ('delete', 'update_preimage')",
                    .merge_schema = true});
  }
  Receipt receipt = tx.commit();
  return receipt.commit_id.empty() ? std::nullopt : std::optional(std::move(receipt));
}

}  // namespace

std::optional<Receipt> sync(const Table& source, const Table& target, const SyncOptions& options,
                            const WriteOptions& write) {
  while (true) {
    try {
      return sync_once(source, target, options, write);
    } catch (const Conflict&) {
      continue;  // The offset has moved, as when another copier has applied that batch.
    }
  }
}

}  // namespace keylake
