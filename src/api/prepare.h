// From the caller's words to the commit loop's, and back.
#pragma once

#include <memory>

#include "api/engine.h"
#include "keylake/statement.h"
#include "keylake/write.h"

namespace keylake {

// Reads the statement's input, fitting it to `table`. `now` is what now() means in it.
std::unique_ptr<Change> prepare(const Statement& statement, const Files& files,
                                const DefinitionPtr& table, const Deadline& deadline, int64_t now);

// In microseconds.
int64_t time_now(const Files& files);

// `interrupted` is asked only on this thread, and its first yes is final.
Deadline deadline_for(const WriteOptions& options, Runtime& runtime);

// Whether the write has a mark that `state` has reached. Its input is then not even read.
bool is_replay(const WriteOptions& options, const State& state);
std::unique_ptr<Change> with_mark(const WriteOptions& options, std::unique_ptr<Change> change);

Receipt receipt_for(const Outcome& outcome);
// For a write that `version`, which was the head during its call, has had already.
Receipt replay_on(Engine& engine, const Version& version);

// A statement as a commit of its own.
Receipt write_now(Engine& engine, const Statement& statement, const WriteOptions& options);

}  // namespace keylake
