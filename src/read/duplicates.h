// The live rows that share their values of some columns with another. Rows with a null in one are
// distinct. A later call looks only at what has come alive since the one before.
#pragma once

#include "read/selection.h"

namespace keylake {

class Duplicates final : public Selection {
 public:
  Duplicates(const Files& files, Key key) : files_(files), key_(std::move(key)) {}

  const Key& key() const { return key_; }
  Rows select(const FileSet& files) override;
  // "3 keys are repeated: (id=1) in 2 rows, ...", of some `rows` that `select` gave.
  std::string describe(const Rows& rows) const;

 private:
  Rows suspects_in(const FileSet& files) const;

  const Files& files_;
  Key key_;
  std::optional<FileSet> searched_;  // Its rows are distinct, but for these.
  Rows found_;
};

}  // namespace keylake
