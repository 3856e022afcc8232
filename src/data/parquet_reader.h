// Reads chosen rows of one Parquet row group, fetching only the pages that hold them.
#pragma once

#include <vector>

#include "base/range_read.h"
#include "base/row_set.h"
#include "data/arrow.h"
#include "data/parquet_footer.h"

namespace keylake {

// The top-level `fields`, in the file's own types. `positions` count from the file's start, and
// all lie in `group`.
std::vector<ColumnPtr> read_row_group(const ParquetFooter& footer, int group,
                                      const RowSet& positions, const std::vector<int>& fields,
                                      const ReadRanges& read);

}  // namespace keylake
