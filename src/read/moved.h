// The rows that a rewrite of their file left as they were.
#pragma once

#include "data/files.h"

namespace keylake {

// Takes from `removed` and `written` the rows that have an equal on the other side, one for one,
// and returns the written ones of those. Memory is bounded: many rows take several passes.
Rows take_moved(const Files& files, const delta::Schema& columns, Rows& removed, Rows& written);

}  // namespace keylake
