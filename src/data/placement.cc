#include "data/placement.h"

namespace keylake {

Rows Placement::addresses(const RowSet& rows) const {
  Rows found;
  for (const Part& part : parts) {
    const RowSet here = part.rows & rows;
    if (!here.empty()) found.push_back({part.file, ranks_in(part.rows, here)});
  }
  return found;
}

RowSet ranks_in(const RowSet& all, const RowSet& some, uint64_t offset) {
  if (some.size() == all.size()) return RowSet::range(offset, offset + all.size());
  const std::vector<Position> members = all.positions();
  std::vector<Position> ranks = some.positions();
  size_t rank = 0;
  for (Position& position : ranks) {
    while (members[rank] != position) ++rank;
    position = static_cast<Position>(offset + rank);
  }
  return RowSet::of(ranks);
}

Rows numbered(const Rows& rows, const RowSet& numbers) {
  Rows found;
  for (uint64_t first = 0; const auto& [file, positions] : rows) {
    std::vector<Position> some =
        (numbers & RowSet::range(first, first + positions.size())).positions();
    const std::vector<Position> all = some.empty() ? some : positions.positions();
    for (Position& number : some) number = all[number - first];
    if (!some.empty()) found.push_back({file, RowSet::of(some)});
    first += positions.size();
  }
  return found;
}

}  // namespace keylake
