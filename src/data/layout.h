// How rows are arranged in files.
#pragma once

#include <string>
#include <vector>

#include "data/key.h"
#include "state/definition.h"

namespace keylake {

struct Layout {
  delta::Schema columns;
  Names partition_columns{};
  std::vector<Key> indexes{};  // Each file carries an index of each.
  std::string folder{};        // Empty, or ending in '/'.

  // For a table's data files. The primary key's index, if there is one, is the first.
  static Layout of(const Definition& table);
  // For rows that a write only consults, and that no commit will name.
  static Layout scratch(delta::Schema columns);
};

// Throws InvalidArgument, saying that `action` needs one, if the table has no key.
Key primary_key_of(const Definition& table, std::string_view action);

}  // namespace keylake
