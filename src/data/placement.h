// Where the rows of one table in memory went: each file holds some of them, in their order.
#pragma once

#include <vector>

#include "state/file.h"

namespace keylake {

struct Placement {
  struct Part {
    FilePtr file;
    RowSet rows;  // By their numbers in the table.
  };
  std::vector<Part> parts;

  // The addresses of the rows with these numbers.
  Rows addresses(const RowSet& rows) const;
};

// The rank of each of `some` among `all`, which holds them, plus `offset`.
RowSet ranks_in(const RowSet& all, const RowSet& some, uint64_t offset = 0);

// The addresses of the rows that have these numbers, counting through `rows`.
Rows numbered(const Rows& rows, const RowSet& numbers);

}  // namespace keylake
