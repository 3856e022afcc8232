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
  // Refuse a JSON object that lacks a column, where null and absent would mean different things.
  bool complete_rows = false;

  Arguments arguments();
};

// Text takes the types of the `known` columns. The types of any others are inferred from all of it.
Stream read_files(const std::vector<std::string>& paths, const InputOptions& options,
                  const arrow::Schema& known);

// For a table that is yet to be made. Its `key` columns are never inferred to be floats.
Stream read_new_files(const std::vector<std::string>& paths, const InputOptions& options,
                      const std::vector<std::string>& key);

}  // namespace keylake::cli
