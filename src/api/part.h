// Files of rows that wait for a commit: what a Staged stands for.
#pragma once

#include <string>

#include "api/engine.h"
#include "api/preparation.h"
#include "keylake/write.h"

namespace keylake {

struct Part {
  struct Piece {
    delta::FileInfo file;
    RowSet outranked{};  // By a later row of the part that has the same key.
    std::shared_ptr<Provisional> provisional{};
  };

  std::string id;  // Empty if it is committed by the call that made it.
  int64_t base_version;
  delta::Metadata table;  // Its id, columns and partitioning, as the files have them.
  std::vector<Piece> pieces{};

  // With no id and no files.
  static Part on(const Version& base);
  // Throws InvalidArgument.
  static Part parse(std::string_view bytes);
  std::string bytes() const;

  void write(const Data& data, const Preparation& with);
};

// `head` was read during the call.
Receipt commit_parts(Engine& engine, const Version& head, std::vector<Part> parts,
                     const CommitOptions& commit, const WriteOptions& options,
                     const Deadline& deadline);

}  // namespace keylake
