// Bytes that differ between any two different values of one stored type.
#pragma once

#include <string>

#include "base/hash.h"
#include "data/arrow.h"

namespace keylake {

void append_value(const arrow::Array& values, int64_t index, std::string& out);

// Of all the values of each row.
std::vector<Digest> row_digests(const arrow::Table& rows);

}  // namespace keylake
