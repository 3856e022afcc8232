// Rows in aligned columns, for people. The first batch sets the widths, so that any number of rows
// can stream through.
#pragma once

#include <string>
#include <vector>

#include "status.h"

namespace keylake::cli {

class AlignedTable {
 public:
  explicit AlignedTable(const arrow::Schema& schema);

  // The header, and the batch's rows unless it is null.
  std::string first_lines(const Batch& batch);
  std::string more_lines(const arrow::RecordBatch& batch) const;

 private:
  using Line = std::vector<std::string>;

  std::string text_of(const std::vector<Line>& lines) const;

  Line names_;
  std::vector<bool> is_number_;
  std::vector<size_t> widths_;
};

}  // namespace keylake::cli
