// Which rows of a table have the keys of a source's rows. Each file is searched once: a later
// call, on another state, pays only for the files that it has not met.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "data/source.h"
#include "state/state.h"

namespace keylake {

// `probe` is a row of the source, and `found` a position in the file.
struct FileMatches {
  FilePtr file;
  std::vector<Match> matches;

  FileRows found() const;
};

class Join {
 public:
  Join(const Files& files, const Source& source, const Deadline& deadline)
      : files_(files), source_(source), deadline_(deadline) {}

  // The matches that are live in `state`, by file in order of arrival.
  std::vector<FileMatches> live(const State& state);

 private:
  void search(const std::vector<FilePtr>& unmet);

  const Files& files_;
  const Source& source_;
  const Deadline& deadline_;
  std::unordered_map<FileId, std::vector<Match>, FileId::Hash> by_file_;
};

}  // namespace keylake
