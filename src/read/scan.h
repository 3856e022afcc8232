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

// `_file` and `_position`.
delta::Schema address_columns();

// The same rows, in pieces that are each small enough to read at once.
Rows pieces_of(const Files& files, std::span<const FileRows> rows);
// Gives read(piece) for each piece of `rows` in order, and works a few pieces ahead.
RowStream stream_pieces(const Files& files, Rows rows,
                        std::function<TablePtr(const FileRows&)> read);

// Both give stored types, and keep the order of `rows`.
TablePtr read_rows(const Files& files, const Rows& rows, const delta::Schema& columns);
RowStream stream_rows(const Files& files, Rows rows, delta::Schema columns);

// The same values in the types that users get.
TablePtr show_rows(const TablePtr& rows, const SchemaPtr& shown);

}  // namespace keylake
