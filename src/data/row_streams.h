// Streams of rows, joined and converted.
#pragma once

#include <functional>

#include "data/input.h"

namespace keylake {

// The streams that `next` gives, one after another, until it gives an empty function.
RowStream chain(std::function<RowStream()> next);
// The same rows, after each piece has passed through `change`.
RowStream transform(RowStream stream, std::function<TablePtr(TablePtr)> change);

// For Arrow's consumers. What the stream throws passes through them.
std::shared_ptr<arrow::RecordBatchReader> as_reader(SchemaPtr schema, RowStream stream);

ColumnPtr repeated(const arrow::Scalar& value, int64_t count);

}  // namespace keylake
