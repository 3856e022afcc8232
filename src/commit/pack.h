// Writes the live rows of many drafts together, as one file for each partition.
#pragma once

#include <vector>

#include "data/files.h"
#include "data/layout.h"
#include "state/file_set.h"

namespace keylake {

// The files that now hold those rows, masked so that they show no others. Rows that an earlier
// attempt packed since vacuum's `cutoff` are not written again.
std::vector<LiveFile> pack(const Files& files, const Layout& layout,
                           const std::vector<LiveFile>& drafts, int64_t cutoff);

}  // namespace keylake
