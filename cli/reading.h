// What the commands that read have in common.
#pragma once

#include "command.h"
#include "keylake/keylake.h"
#include "output/printer.h"

namespace keylake::cli {

// "a,b" as two names. A name that holds a comma goes in double quotes.
std::vector<std::string> split_names(const std::optional<std::string>& list);

struct Reading {
  std::string uri;
  std::optional<int64_t> version;
  std::optional<std::string> timestamp;
  std::optional<std::string> column_list;
  Printer printer;

  // The table, and which version of it.
  Arguments arguments();
  // The columns to print, and how.
  Arguments row_arguments();

  Snapshot snapshot() const;
  Columns columns() const;
};

}  // namespace keylake::cli
