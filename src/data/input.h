// A caller's stream of rows, fitted to a table's columns. It is read once, in bounded pieces.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "data/arrow.h"
#include "delta/schema.h"

namespace keylake {

// Gives rows in stored types, some at a time, and then null.
using RowStream = std::function<TablePtr()>;

enum class OtherColumns : uint8_t { kRefuse, kIgnore };

// Columns are matched by name. A missing or unknown one throws InvalidArgument at once, before
// any row is read; a value that does not fit throws when the stream reaches it.
RowStream fit_input(std::shared_ptr<arrow::RecordBatchReader> reader, delta::Schema columns,
                    OtherColumns others);

}  // namespace keylake
