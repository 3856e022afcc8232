// Consuming a table's changes, or an outside system's, exactly once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace keylake {

struct ConsumeOptions {
  // A batch has whole commits, and at least one. Only the first load is cut at exactly `max_rows`.
  std::optional<int64_t> max_rows{};
  std::optional<int64_t> max_versions{};
  // If every consume of a transaction finds no change, its overwrites do nothing, so that a job
  // which is run again cannot empty the table. This turns that off.
  bool allow_empty = false;
};

struct StreamOffset {
  std::optional<std::string> source;  // Its URI, if it is a table.
  int64_t epoch = 0;                  // It rises with each reset and restore.
  // The last version consumed, or an outside system's number. Nothing before the first batch.
  std::optional<int64_t> position;
  std::optional<int64_t> loaded_rows;  // Only while the first load is unfinished.
  std::optional<int64_t> lag;  // In versions. Nothing if the source is no table, or cannot be read.
};

}  // namespace keylake
