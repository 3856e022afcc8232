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
  // For a command that gives `--format` one more choice: true, and the default again, if it is
  // that.
  bool take_format(std::string_view choice) {
    const bool is_chosen = format_ == choice;
    if (is_chosen) format_.clear();
    return is_chosen;
  }
  void print(const Data& rows, int64_t limit = INT64_MAX) const;

 private:
  std::string format_;  // If empty, a table on a terminal and CSV elsewhere.
};

// Throws Unavailable if the output takes no more.
void print_text(std::string_view text);

}  // namespace keylake::cli
