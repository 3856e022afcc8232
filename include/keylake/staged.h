// Rows that are written but not yet committed, so that many machines can write one commit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "keylake/statement.h"

namespace keylake {

// Names files in the table's folder, and holds no rows and no credentials. It commits at most once.
class Staged {
 public:
  // Throws InvalidArgument unless they are the `bytes` of another.
  explicit Staged(std::string bytes);

  const std::string& bytes() const { return bytes_; }
  const std::string& id() const { return id_; }
  int64_t rows() const { return rows_; }
  // The table's version when it was staged.
  int64_t base_version() const { return base_version_; }

 private:
  std::string bytes_;
  std::string id_;
  int64_t rows_ = 0;
  int64_t base_version_ = 0;
};

struct CommitOptions {
  enum class Mode : uint8_t { kInsert, kUpsert, kOverwrite };

  Mode mode = Mode::kInsert;
  // The rows count as one input, in the order that the parts are given.
  OnDuplicate on_duplicate = OnDuplicate::kError;
  // A version that the caller has seen. However old it is, the commit is planned on the newest.
  std::optional<int64_t> read_version{};
};

}  // namespace keylake
