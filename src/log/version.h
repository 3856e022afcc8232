// One committed state of a table.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "state/state.h"

namespace keylake {

struct Version {
  int64_t number = -1;  // Before the table exists.
  State state{};
  int64_t timestamp = 0;
  std::string entry_id{};     // Empty if another writer made the entry.
  std::string entry_start{};  // The entry's first bytes, which tell it from any other.
};

using VersionPtr = std::shared_ptr<const Version>;

}  // namespace keylake
