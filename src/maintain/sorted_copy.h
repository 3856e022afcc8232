// Copies rows of one partition to new files in the order of a key, in bounded memory.
#pragma once

#include <vector>

#include "data/files.h"
#include "data/layout.h"

namespace keylake {

// Each file then holds one range of the keys, which are all distinct. With no key, the order stays.
std::vector<FilePtr> sorted_copy(const Files& files, const Layout& layout, const Rows& rows,
                                 const std::optional<Key>& key);

}  // namespace keylake
