// A few rows as bytes, in Arrow's stream format.
#pragma once

#include <string>
#include <string_view>

#include "data/arrow.h"

namespace keylake {

// Of any array in them. Some types take no bytes, and their lengths must still be bounded.
constexpr int64_t kMaxIpcRows = 1 << 20;

std::string to_ipc(const SchemaPtr& schema, const std::vector<BatchPtr>& batches);
// The bytes are not trusted: throws InvalidArgument unless they are sound and uncompressed.
TablePtr from_ipc(std::string_view bytes);

}  // namespace keylake
