// Files of rows as one Arrow stream. Errors name the file, and the row and column where they can.
#pragma once

#include <string>
#include <vector>

#include "command.h"
#include "input/debezium.h"
#include "input/spelling.h"
#include "status.h"

namespace keylake::cli {

struct InputOptions {
  std::string format;                     // If empty, each file's name or first bytes tell.
  std::vector<std::string> null_words;    // For CSV, besides an empty field.
  std::vector<std::string> text_columns;  // Their types are not inferred.
  std::string encoding;
  std::optional<std::string> separator;
  std::optional<int64_t> skip_lines;
  Spelling spelling;
  std::optional<Debezium> debezium;  // If it is set, the files hold its events.
  // If set, it receives the number of each row that is a JSON object with a column absent.
  std::shared_ptr<std::vector<uint32_t>> incomplete_rows;

  Arguments arguments();
};

// Text takes the types of the `known` columns. The types of any others are inferred from all of it.
Stream read_files(const std::vector<std::string>& paths, const InputOptions& options,
                  const arrow::Schema& known);

// For a table that is yet to be made. Its `key` columns keep values apart that are spelled apart.
Stream read_new_files(const std::vector<std::string>& paths, const InputOptions& options,
                      const std::vector<std::string>& key);

}  // namespace keylake::cli
