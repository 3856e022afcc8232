#include "read/join.h"

#include <algorithm>

namespace keylake {

FileRows FileMatches::found() const {
  std::vector<Position> positions(matches.size());
  std::ranges::transform(matches, positions.begin(), &Match::found);
  return {file, RowSet::of(positions)};
}

std::vector<FileMatches> Join::live(const FileSet& files) {
  std::vector<FilePtr> unmet;
  for (const auto& [before, after] : FileSet::diff(met_, files)) {
    if (after && !before && !by_file_.contains(after->file->id)) unmet.push_back(after->file);
  }
  if (!unmet.empty()) search(unmet);
  met_ = files;
  std::vector<const LiveFile*> candidates;
  for (const auto& [id, matches] : by_file_) {
    if (const LiveFile* live = files.find(id)) candidates.push_back(live);
  }
  std::ranges::sort(candidates, {}, &LiveFile::arrival);

  std::vector<FileMatches> found;
  for (const LiveFile* live : candidates) {
    const RowSet dead = live->mask.dead();
    std::vector<Match> matches = by_file_.at(live->file->id);
    std::erase_if(matches, [&](const Match& match) { return dead.contains(match.found); });
    if (!matches.empty()) found.push_back({live->file, std::move(matches)});
  }
  return found;
}

std::vector<Position> Join::probes_of(const FileRows& rows) const {
  std::vector<Position> numbers = rows.positions.positions();
  if (numbers.empty()) return numbers;
  const std::vector<Match>& matches = by_file_.at(rows.file->id);
  auto next = std::ranges::lower_bound(matches, numbers.front(), {}, &Match::found);
  for (Position& number : numbers) {
    while (next->found < number) ++next;
    number = next->probe;
  }
  return numbers;
}

void Join::search(const std::vector<FilePtr>& unmet) {
  constexpr size_t kParallelProbes = 2000;
  std::vector<std::vector<Match>> found(unmet.size());
  for (size_t chunk = 0; chunk < probes_.first_rows.size(); ++chunk) {
    deadline_.check();
    const SortedKeysPtr probes = probes_.keys(chunk);
    files_.runtime().parallel_if(probes->size() * unmet.size() >= kParallelProbes, unmet.size(),
                                 [&](size_t i) {
                                   for (Match match : files_.find(unmet[i], probes_.key, *probes)) {
                                     match.probe += probes_.first_rows[chunk];
                                     found[i].push_back(match);
                                   }
                                 });
  }
  for (size_t i = 0; i < unmet.size(); ++i) {
    // By position, so that masks are searched, and sets are built, in one direction.
    std::ranges::sort(found[i], {},
                      [](const Match& match) { return uint64_t{match.found} << 32 | match.probe; });
    if (!found[i].empty()) by_file_.emplace(unmet[i]->id, std::move(found[i]));
  }
}

}  // namespace keylake
