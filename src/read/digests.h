// The digests of many rows, a part at a time, so that equal rows can be found in bounded memory.
#pragma once

#include <vector>

#include "data/files.h"

namespace keylake {

class Digests {
 public:
  struct Row {
    Digest digest;
    uint32_t piece;
    Position position;

    auto operator<=>(const Row&) const = default;
  };

  enum class Nulls : uint8_t { kEqual, kLeftOut };

  // How many passes so many rows need.
  static uint64_t passes_for(uint64_t rows) { return rows / (8 << 20) + 1; }

  Digests(const Files& files, const Rows& rows, delta::Schema columns, Nulls nulls);

  // The rows whose digests fall to this pass, in order of those.
  std::vector<Row> rows(uint64_t pass, uint64_t passes) const;

  void mark(const Row& row) { marked_[row.piece].push_back(row.position); }
  // Those marked since the last call.
  Rows take_marked();

 private:
  const Files& files_;
  Rows pieces_;
  delta::Schema columns_;
  Nulls nulls_;
  std::vector<std::vector<Position>> marked_;
};

}  // namespace keylake
