// Whether two sets of addresses hold the same values, in any order.
#pragma once

#include "data/files.h"

namespace keylake {

// Only the addresses that one side lacks are read, and only in `columns`.
bool same_values(const Files& files, const Rows& left, const Rows& right,
                 const delta::Schema& columns);

}  // namespace keylake
