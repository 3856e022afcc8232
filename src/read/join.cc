#include "read/join.h"

#include <algorithm>

#include "index/short_hashes.h"

namespace keylake {
namespace {

// The numbers of the files that their hashes in the log leave in doubt.
std::vector<size_t> not_ruled_out(const std::vector<FilePtr>& files, const Key& key,
                                  const SortedKeys& probes) {
  // With more probes, hashes would collide too often to rule much out.
  constexpr size_t kMaxProbes = 128 << 10;
  std::optional<ShortHashSet> sought;
  std::vector<size_t> suspects;
  for (size_t i = 0; i < files.size(); ++i) {
    const auto& hashes = files[i]->info.key_hashes;
    if (hashes && probes.size() <= kMaxProbes && hashes->contains(key.signature_hash())) {
      if (!sought) sought.emplace(probes);
      if (!sought->may_share(hashes->at(key.signature_hash()))) continue;
    }
    suspects.push_back(i);
  }
  return suspects;
}

}  // namespace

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
  std::vector<LiveFile> candidates;
  for (const auto& [id, matches] : by_file_) {
    if (const LiveFile* live = files.find(id)) candidates.push_back(*live);
  }
  std::ranges::sort(candidates, {}, &LiveFile::arrival);
  files_.fetch_masks(candidates);

  std::vector<FileMatches> found;
  for (const LiveFile& live : candidates) {
    const RowSet dead = live.mask.dead();
    std::vector<Match> matches = by_file_.at(live.file->id);
    std::erase_if(matches, [&](const Match& match) { return dead.contains(match.found); });
    if (!matches.empty()) found.push_back({live.file, std::move(matches)});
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
    const auto search_file = [&](size_t i) {
      for (Match match : files_.find(unmet[i], probes_.key, *probes)) {
        match.probe += probes_.first_rows[chunk];
        found[i].push_back(match);
      }
    };
    std::vector<size_t> stored;
    for (const size_t i : not_ruled_out(unmet, probes_.key, *probes))
      unmet[i]->draft ? search_file(i) : stored.push_back(i);
    files_.each(
        stored.size(), [&](size_t i) { search_file(stored[i]); },
        probes->size() * stored.size() >= kParallelProbes);
  }
  for (size_t i = 0; i < unmet.size(); ++i) {
    // By position, so that masks are searched, and sets are built, in one direction.
    std::ranges::sort(found[i], {},
                      [](const Match& match) { return uint64_t{match.found} << 32 | match.probe; });
    if (!found[i].empty()) by_file_.emplace(unmet[i]->id, std::move(found[i]));
  }
}

}  // namespace keylake
