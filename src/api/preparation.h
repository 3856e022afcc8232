// What is at hand while a statement is turned into a Change.
#pragma once

#include <memory>
#include <optional>

#include "keylake/staged.h"
#include "keylake/statement.h"
#include "ops/merge.h"

namespace keylake {

struct Preparation {
  const Files& files;
  DefinitionPtr table;
  const Deadline& deadline;
  int64_t now;  // What now() means, in microseconds.
  // If it is set, it makes the source of the statement's input, which is otherwise held here.
  std::function<std::unique_ptr<Source>(Layout, const RowStream&, std::optional<Key>)>
      make_source{};

  std::unique_ptr<Source> source(Layout layout, const Data& data, std::optional<Key> key,
                                 uint64_t draft_bytes) const {
    const RowStream rows = fit_input(data.stream(), layout.columns);
    if (make_source) return make_source(std::move(layout), rows, std::move(key));
    return std::make_unique<Source>(files, std::move(layout), rows, std::move(key), deadline,
                                    draft_bytes);
  }

  expr::Constants constants(const Parameters& parameters) const { return {parameters, now}; }
};

using OperationPtr = std::unique_ptr<Operation>;

// These read the statement's input.
OperationPtr operation_for(const Insert& insert, const Preparation& with);
OperationPtr operation_for(const Upsert& upsert, const Preparation& with);
OperationPtr operation_for(const Overwrite& overwrite, const Preparation& with);
OperationPtr operation_for(const DeleteKeys& erase, const Preparation& with);
OperationPtr operation_for(const DeleteMatching& erase, const Preparation& with);
OperationPtr operation_for(const Merge& merge, const Preparation& with);

OperationPtr operation_for(const Delete& erase, const Preparation& with);
OperationPtr operation_for(const Update& update, const Preparation& with);
OperationPtr operation_for(const AddColumns& add, const Preparation& with);
OperationPtr operation_for(const AddUnique& add, const Preparation& with);
OperationPtr operation_for(const AddCheck& add, const Preparation& with);
OperationPtr operation_for(const SetProperties& set, const Preparation& with);
OperationPtr operation_for(const ResetOffset& reset, const Preparation& with);
OperationPtr operation_for(const SetPrimaryKey& set, const Preparation& with);
OperationPtr operation_for(const DropPrimaryKey& drop, const Preparation& with);
OperationPtr operation_for(const Deduplicate& deduplicate, const Preparation& with);

// For rows that are in the table's columns, and matched on its primary key if it has one.
OperationPtr operation_for(std::unique_ptr<Source> rows, const CommitOptions& commit,
                           const Preparation& with);
// A `sequenced` insert heeds tombstones.
OperationPtr inserting(std::unique_ptr<Source> rows, OnDuplicate on_duplicate, bool sequenced,
                       const Preparation& with);

// The input's columns that merge_schema would add to the table.
delta::Schema offered_columns(const Insert& insert, const Definition& table);
delta::Schema offered_columns(const Upsert& upsert, const Definition& table);
delta::Schema offered_columns(const Merge& merge, const Definition& table);

std::optional<expr::Formula> formula_of(const std::optional<std::string>& text);
Assignments assignments_of(const Values& values);

}  // namespace keylake
