// Turns row addresses into values, on all cores.
#pragma once

#include <optional>

#include "data/files.h"
#include "data/input.h"
#include "state/definition.h"

namespace keylake {

// The columns that a reader asked for: the table's, and `_file` and `_position` unless the table
// has columns of those names. All of the table's if none are named.
delta::Schema project(const delta::Schema& table, const std::optional<Names>& names);

// Both give stored types, and keep the order of `rows`. A stream holds a few pieces at a time.
TablePtr read_rows(const Files& files, const Rows& rows, const delta::Schema& columns);
RowStream stream_rows(const Files& files, Rows rows, delta::Schema columns);

// The same values in the types that users get.
TablePtr show_rows(const TablePtr& rows, const SchemaPtr& shown);

}  // namespace keylake
