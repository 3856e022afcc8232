// Measuring, cutting and joining rows in memory.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/row_set.h"
#include "data/arrow.h"

namespace keylake {

// About what the values take once they are plain; never far below it.
uint64_t plain_bytes(const arrow::Array& values);
uint64_t plain_bytes(const arrow::RecordBatch& rows);
uint64_t plain_bytes(const arrow::Table& rows);

// The values at `indexes`, in that order.
ColumnPtr take(const ColumnPtr& values, std::span<const Position> indexes);
TablePtr take(const TablePtr& rows, std::span<const Position> indexes);
// The values that are not at `indexes`, which ascend.
// They take the place of `values`, which no one else may have.
ColumnPtr drop_in_place(const ColumnPtr& values, std::span<const Position> indexes);
ColumnPtr keep(const ColumnPtr& values, const RowSet& kept);
TablePtr keep(const TablePtr& rows, const RowSet& kept);

// The indexes that `take` needs to put rows in the order of their `numbers`.
std::vector<Position> order_of(std::span<const Position> numbers);

// No values are copied. The parts have `schema`'s types.
TablePtr concatenate(const SchemaPtr& schema, const std::vector<TablePtr>& parts);
// Each column in one array of its own memory.
TablePtr deep_copy(const arrow::Table& rows);
ArrayPtr one_array(const arrow::ChunkedArray& values);

// Ignoring case; null if there is none.
ColumnPtr find_column(const arrow::Table& rows, const std::string& name);

// "id=7, name='x'", for messages.
std::string describe_row(const arrow::Table& rows, int64_t row);

}  // namespace keylake
