// One committed state of a table.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "state/state.h"

namespace keylake {

struct Version {
  static constexpr size_t kEntryStartBytes = 128;

  // With no state yet.
  static Version of_entry(int64_t number, const delta::CommitInfo& info, std::string_view text) {
    return {.number = number,
            .timestamp = info.timestamp,
            .entry_id = info.id,
            .entry_start = std::string(text.substr(0, kEntryStartBytes))};
  }

  bool is(const Version& other) const {
    return number == other.number && entry_start == other.entry_start;
  }

  int64_t number = -1;  // Before the table exists.
  State state{};
  int64_t timestamp = 0;
  std::string entry_id{};     // Empty if another writer made the entry.
  std::string entry_start{};  // The entry's first bytes, which tell it from any other.
};

using VersionPtr = std::shared_ptr<const Version>;

}  // namespace keylake
