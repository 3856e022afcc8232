// Turns the difference between two states into Delta actions, writing whatever files that takes.
// It knows no operation. Drafts are packed, and copy-on-write exists, only here.
#pragma once

#include <memory>
#include <vector>

#include "commit/settle.h"
#include "state/state.h"

namespace keylake {

struct Sealed {
  delta::Entry entry;  // All but its commitInfo.
  State state;         // What a reader of the entry will have: the same rows, all of them in files.
  std::vector<std::shared_ptr<Provisional>> new_objects;  // To keep if the entry commits.
};

// `settled` holds the work of the attempt before, which is reused where it still applies, and
// receives this attempt's. One that `is_hurried` spends room in the entry to save an upload.
Sealed seal(const Files& files, const State& base, const State& next, Settled& settled,
            bool is_hurried);

}  // namespace keylake
