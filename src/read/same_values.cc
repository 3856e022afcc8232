#include "read/same_values.h"

#include "data/value_bytes.h"
#include "read/scan.h"

namespace keylake {
namespace {

// The sum of the rows' digests, which does not depend on their order.
Digest digest_of(const RowStream& stream) {
  Digest sum;
  while (const TablePtr rows = stream()) {
    for (const Digest& row : row_digests(*rows))
      sum = {.high = sum.high + row.high, .low = sum.low + row.low};
  }
  return sum;
}

}  // namespace

bool same_values(const Files& files, const Rows& left, const Rows& right,
                 const delta::Schema& columns) {
  return count_rows(left) == count_rows(right) &&
         digest_of(stream_rows(files, left - right, columns)) ==
             digest_of(stream_rows(files, right - left, columns));
}

}  // namespace keylake
