// Carries out the steps of a compaction. It commits like any write, so neither it nor another
// fails.
#pragma once

#include <span>

#include "commit/committer.h"
#include "maintain/policy.h"

namespace keylake {

// Takes from the front of `steps` as many as make one bounded commit, and copies their rows.
std::unique_ptr<Change> next_compaction(const Files& files, const DefinitionPtr& table,
                                        std::span<const Step>& steps);

// Whether it has no sound index of one of the table's keys. All of each is read.
bool lacks_index(const Files& files, const Definition& table, const File& file);

}  // namespace keylake
