#include "data/layout.h"

#include "base/fail.h"

namespace keylake {

Layout Layout::of(const Definition& table) {
  Layout layout{.columns = table.schema(), .partition_columns = table.partition_columns()};
  if (!table.primary_key().empty()) {
    layout.indexes.emplace_back(select_columns(table.schema(), table.primary_key()));
  }
  return layout;
}

Layout Layout::scratch(delta::Schema columns) {
  return {.columns = std::move(columns), .folder = "_keylake/scratch/"};
}

Key primary_key_of(const Definition& table, std::string_view action) {
  if (table.primary_key().empty()) {
    fail<InvalidArgument>("{} needs a primary key, and this table has none", action);
  }
  return Key(select_columns(table.schema(), table.primary_key()));
}

}  // namespace keylake
