// The `cdc` files of an entry, for other engines' change feeds.
#pragma once

#include <vector>

#include "data/files.h"
#include "state/state.h"

namespace keylake {

class ChangeFiles {
 public:
  // Those of the step from `base` to `next`. The last are reused if the step has the same rows.
  // A step that only adds rows needs none. One that `revives` old files may swap rows for their
  // copies.
  const std::vector<FilePtr>& of(const Files& files, const State& base, const State& next,
                                 bool revives);

 private:
  Rows hidden_;
  Rows shown_;
  DefinitionPtr table_;
  std::vector<FilePtr> written_;
};

}  // namespace keylake
