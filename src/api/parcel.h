// A statement that can travel to another process. Its rows go with it if they are few, and are
// otherwise staged in the table's folder.
#pragma once

#include "api/preparation.h"
#include "store/provisional.h"

namespace keylake {

// The files that a request names, which its sender owns.
struct Provisionals {
  std::vector<std::shared_ptr<Provisional>> data;  // They stay if it may have committed.
  std::vector<std::shared_ptr<Provisional>> scratch;
};

struct Parcel {
  struct Piece {
    delta::FileInfo file;
    RowSet rows;  // By their numbers in the chunk.
  };
  using Chunks = std::vector<std::vector<Piece>>;

  Statement statement;  // Its own data does not travel.
  std::string input{};  // As to_ipc gives it. It has only columns if the rows are staged.
  std::optional<Chunks> staged{};  // Empty until `prepare_here` has filled it.

  // Reads the input, unless it has more than `room` bytes.
  static Parcel of(Statement statement, uint64_t room);

  // With the rows that travelled.
  Statement unpacked() const;
  // Stages the rows, if they are to be.
  std::unique_ptr<Change> prepare_here(Preparation with, Provisionals& written);
  // At its destination, for the same definition. Nothing in it is trusted.
  std::unique_ptr<Change> prepare_there(Preparation with) const;
};

}  // namespace keylake
