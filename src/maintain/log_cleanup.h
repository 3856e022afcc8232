// Removes the log's files that have passed its retention.
#pragma once

#include "log/log.h"

namespace keylake {

// The newest checkpoint at or before the cut-off stays, with its own entry and all that is later.
// Nothing is done unless some entry is more than `slack` past the cut-off.
void clean_log(const Files& files, const Version& head, std::chrono::milliseconds slack);

}  // namespace keylake
