// Turns the difference between two states into Delta actions, writing whatever files that takes.
// It knows no operation. Drafts are packed, and copy-on-write exists, only here.
#pragma once

#include <memory>
#include <vector>

#include "data/files.h"
#include "state/state.h"

namespace keylake {

struct Sealed {
  delta::Entry entry;  // All but its commitInfo.
  State state;         // What a reader of the entry will have: the same rows, all of them in files.
  std::vector<std::shared_ptr<Provisional>> new_objects;  // To keep if the entry commits.
};

// A file's live rows, copied to new files by an attempt that has not committed.
struct Rewrite {
  FileId file;
  Mask mask;
  std::vector<FilePtr> copies;
};

// `rewrites` holds those of the attempt before, which are reused where they still apply, and
// receives this attempt's.
Sealed seal(const Files& files, const State& base, const State& next,
            std::vector<Rewrite>& rewrites, const Deadline& deadline);

}  // namespace keylake
