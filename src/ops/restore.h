// Makes the table as it was at an earlier version: its rows, its definition and its cells.
#pragma once

#include <unordered_set>

#include "data/files.h"
#include "state/change.h"

namespace keylake::ops {

class Restore final : public Change {
 public:
  // `superseded_at` is the time of the version after it.
  Restore(const Files& files, int64_t version, int64_t superseded_at, State old)
      : files_(files), version_(version), superseded_at_(superseded_at), old_(std::move(old)) {}

  // Throws Expired if a file is gone, and InvalidArgument if the key has changed since.
  Edit plan(const State& state) override;

 private:
  void require_files(const Rows& rows, const FileSet& present);
  void restore_cells(const State& state, Edit& edit) const;

  const Files& files_;
  int64_t version_;
  int64_t superseded_at_;
  State old_;
  std::unordered_set<FileId, FileId::Hash> found_;
};

}  // namespace keylake::ops
