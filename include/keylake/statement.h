// The writes, as values. Give one to Table::write or Transaction::write.
#pragma once

#include <cstdint>
#include <variant>

#include "keylake/data.h"

namespace keylake {

// What to do with a row whose key is in the table.
enum class OnConflict : uint8_t { kError, kIgnore };
// What to do with a key that is in the input more than once.
enum class OnDuplicate : uint8_t { kError, kLast };

struct Insert {
  Data data;
  OnConflict on_conflict = OnConflict::kError;
};

// Replaces the row that has each key, or adds it.
struct Upsert {
  Data data;
  OnDuplicate on_duplicate = OnDuplicate::kError;
};

// Keys that are absent are skipped, and columns other than the key's are ignored.
struct DeleteKeys {
  Data keys;
};

using Statement = std::variant<Insert, Upsert, DeleteKeys>;

}  // namespace keylake
