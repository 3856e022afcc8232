// Keys that occur more than once in one statement's input.
#pragma once

#include <string_view>

#include "data/source.h"

namespace keylake {

// The rows of `source` whose key a later row has too.
RowSet superseded_rows(const Source& source, const Deadline& deadline);

// Throws DuplicateKey for the key of one row of `source`: "the key <key> <complaint>".
[[noreturn]] void fail_on_key(const Source& source, Position row, std::string_view complaint);

}  // namespace keylake
