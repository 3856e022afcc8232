// Files of rows as one Arrow stream. Errors name the file, and the row and column where they can.
#pragma once

#include <string>
#include <vector>

#include "command.h"
#include "status.h"

namespace keylake::cli {

struct InputOptions {
  std::string format;                   // If empty, each file's name or first bytes tell.
  std::vector<std::string> null_words;  // For CSV, besides an empty field.
  // If set, it receives the number of each row that is a JSON object with a column absent.
  std::shared_ptr<std::vector<uint32_t>> incomplete_rows;

  Arguments arguments();
};

// Text takes the types of the `known` columns. The types of any others are inferred from all of it.
Stream read_files(const std::vector<std::string>& paths, const InputOptions& options,
                  const arrow::Schema& known);

// For a table that is yet to be made. Its `key` columns are never inferred to be floats.
Stream read_new_files(const std::vector<std::string>& paths, const InputOptions& options,
                      const std::vector<std::string>& key);

}  // namespace keylake::cli
