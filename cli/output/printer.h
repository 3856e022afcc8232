// Prints rows on the standard output, a batch at a time.
#pragma once

#include <cstdint>
#include <string_view>

#include "command.h"
#include "keylake/data.h"
#include "status.h"

namespace keylake::cli {

class Printer {
 public:
  Argument argument();
  void print(const Data& rows, int64_t limit = INT64_MAX) const;

 private:
  std::string format_;  // If empty, a table on a terminal and CSV elsewhere.
};

// Throws Unavailable if the output takes no more.
void print_text(std::string_view text);

}  // namespace keylake::cli
