// Encodes sorted keys as an index.
#pragma once

#include <string_view>

#include "base/raw_vector.h"
#include "index/format.h"
#include "index/keys.h"

namespace keylake {

struct EncodedIndex {
  RawVector<char> bytes;
  IndexPlace place;  // As if it began at offset 0.
};

// `signature` names the columns, their types and their encoding; a reader must give the same.
EncodedIndex write_index(const SortedKeys& sorted, std::string_view signature);

}  // namespace keylake
