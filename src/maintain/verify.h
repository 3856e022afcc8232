// Reads all of a table afresh, and tells what is wrong with it.
#pragma once

#include "data/files.h"

namespace keylake {

// The log and its checkpoints, and the newest version's files, vectors, indexes and keys.
Names faults_of(const Files& shared);

}  // namespace keylake
