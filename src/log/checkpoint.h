// Checkpoints: every kind is read, and classic ones are written.
#pragma once

#include "log/entries.h"
#include "log/listing.h"

namespace keylake {

// Throws Corrupt, or Expired if one of its files is gone.
Version read_checkpoint(const Files& files, Entries& entries, const Checkpoint& checkpoint);
// Its `remove` actions.
std::vector<delta::FileAction> removes_in(const Files& files, const Checkpoint& checkpoint);

// Gives the number of its actions, or 0 if there is a checkpoint of this version or a later one.
int64_t write_checkpoint(const Files& files, const Entries& entries, const Version& version);

}  // namespace keylake
