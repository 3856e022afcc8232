// From the caller's words to the commit loop's, and back.
#pragma once

#include <memory>

#include "api/engine.h"
#include "keylake/statement.h"
#include "keylake/write.h"

namespace keylake {

// Reads the statement's input, fitting it to `table`.
std::unique_ptr<Change> prepare(const Statement& statement, const Files& files,
                                const DefinitionPtr& table, const Deadline& deadline);

// `interrupted` is asked only on this thread, and its first yes is final.
Deadline deadline_for(const WriteOptions& options, Runtime& runtime);

Receipt receipt_for(const Outcome& outcome);

// A statement as a commit of its own.
Receipt write_now(Engine& engine, const Statement& statement, const WriteOptions& options);

}  // namespace keylake
