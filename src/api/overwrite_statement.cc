// The statement Overwrite.
#include <arrow/table.h>
#include <arrow/type.h>

#include "api/staging.h"
#include "data/partition.h"
#include "data/types.h"
#include "ops/metadata.h"
#include "ops/overwrite.h"
#include "read/one_of.h"

namespace keylake {
namespace {

using Range = ops::Overwrite::Range;

void require_coherent(const Overwrite& overwrite, const Definition& table) {
  if (int{overwrite.where.has_value()} + int{overwrite.dynamic} + int{overwrite.overwrite_schema} >
      1) {
    throw InvalidArgument("an overwrite takes only one of where, dynamic and overwrite_schema");
  }
  if (overwrite.partition_by && !overwrite.overwrite_schema)
    throw InvalidArgument("partition_by needs overwrite_schema");
  if (overwrite.dynamic && table.partition_columns().empty()) {
    throw InvalidArgument("a dynamic overwrite replaces partitions, and this table has none");
  }
}

ops::Overwrite::Redefine redefinition_for(const Overwrite& overwrite) {
  if (!overwrite.overwrite_schema) return {};
  return [columns = to_delta_schema(*overwrite.data.schema()),
          partition_by = overwrite.partition_by](const Definition& table) {
    delta::Metadata metadata = table.metadata();
    ops::replace_columns(metadata, columns, partition_by);
    return metadata == table.metadata() ? nullptr
                                        : ops::define(std::move(metadata), table.protocol());
  };
}

Range range_for(const Overwrite& overwrite, const Source& rows, const Preparation& with) {
  std::optional<expr::Formula> where = formula_of(overwrite.where);
  Parameters parameters = overwrite.params;
  if (overwrite.dynamic) {
    const delta::Schema columns =
        select_columns(with.table->schema(), with.table->partition_columns());
    Condition held =
        one_of(*partition_rows(partitions_of(rows.addresses(rows.all_rows()), columns), columns));
    where.emplace(std::move(held.text));
    parameters = held.parameters;
  }
  return
      [&files = with.files, where, constants = with.constants(parameters), deadline = with.deadline,
       partitioning = overwrite.dynamic ? std::optional(with.table->partition_columns())
                                        : std::nullopt](const Definition& table) {
        if (partitioning && *partitioning != table.partition_columns())
          throw Conflict("the table was partitioned anew during the write; run it again");
        return rows_where(files, table, where, constants, deadline);
      };
}

}  // namespace

OperationPtr operation_for(const Overwrite& overwrite, const Preparation& with) {
  require_coherent(overwrite, *with.table);
  StringMap parameters;
  if (overwrite.where) parameters["predicate"] = ops::recorded(expr::Formula(*overwrite.where));
  if (overwrite.dynamic) parameters["dynamic"] = "true";
  if (overwrite.overwrite_schema) parameters["overwriteSchema"] = "true";

  const ops::Overwrite::Redefine redefine = redefinition_for(overwrite);
  Preparation into = with;
  if (const DefinitionPtr table = redefine ? redefine(*with.table) : nullptr) into.table = table;
  auto rows = stage_whole_rows(overwrite.data, /*merge_schema=*/false, into);
  Range range = range_for(overwrite, *rows, with);
  return std::make_unique<ops::Overwrite>(
      with.files, std::move(range), std::move(parameters),
      inserting(std::move(rows), overwrite.on_duplicate, /*sequenced=*/false, into), redefine);
}

}  // namespace keylake
