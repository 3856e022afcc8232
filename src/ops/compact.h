// An update with the identity function: each copied row that is still live is hidden, and its copy
// shown.
#pragma once

#include <vector>

#include "data/files.h"
#include "state/change.h"

namespace keylake::ops {

struct Copy {
  Rows origins;
  // In the order of the origins, or if they have a `key`, in any order.
  std::vector<FilePtr> files;
  std::optional<Key> key;
  bool of_tombstones;
};

class Compact final : public Change {
 public:
  // The copies were made under `table`.
  Compact(const Files& files, DefinitionPtr table, std::vector<Copy> copies)
      : files_(files),
        table_(std::move(table)),
        copies_(std::move(copies)),
        traced_(copies_.size()) {}

  Edit plan(const State& state) override;

 private:
  // Some origins, and their copies.
  struct Traced {
    Rows origins;
    Rows copies;
  };

  Rows copies_of(const Copy& copy, const Rows& origins) const;

  const Files& files_;
  DefinitionPtr table_;
  std::vector<Copy> copies_;
  std::vector<Traced> traced_;
};

}  // namespace keylake::ops
