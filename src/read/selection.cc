#include "read/selection.h"

#include <algorithm>

namespace keylake {

uint64_t AllRows::count(const State& state) {
  uint64_t rows = 0;
  state.files.for_each([&](const LiveFile& live) { rows += live.live_count(); });
  return rows;
}

KeyLookup::KeyLookup(const Files& files, const Key& key, const RowStream& keys)
    : keys_(files, Layout::scratch(key.columns()), keys, key, never_, /*draft_bytes=*/UINT64_MAX),
      join_(files, keys_, never_) {}

Rows KeyLookup::select(const State& state) {
  Rows rows;
  for (const FileMatches& in_file : join_.live(state)) rows.push_back(in_file.found());
  return rows;
}

std::vector<Position> KeyLookup::askers(const State& state) {
  std::vector<Position> askers;
  for (const auto& [file, matches] : join_.live(state)) {
    for (size_t i = 0; i < matches.size(); ++i) {
      if (i == 0 || matches[i].found != matches[i - 1].found) askers.push_back(matches[i].probe);
      askers.back() = std::min(askers.back(), matches[i].probe);
    }
  }
  return askers;
}

}  // namespace keylake
