// From the caller's words to the commit loop's.
#pragma once

#include <memory>

#include "api/call.h"
#include "keylake/statement.h"

namespace keylake {

// Reads the statement's input, fitting it to the table.
std::unique_ptr<Change> prepare(const Statement& statement, const Preparation& with);

// Each is a commit of its own, made by this process.
Receipt write_now(const Call& call, const Statement& statement);
Receipt restore_now(const Call& call, int64_t version);

}  // namespace keylake
