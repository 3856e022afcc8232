// The writers' queue on a local disk: a lock on one file. Correctness never rests on it.
#pragma once

#include <memory>
#include <string>

#include "store/store.h"

namespace keylake {

// See Store::take_turn. Null where the file cannot be made or locked.
std::unique_ptr<Turn> lock_file(const std::string& path, Duration patience, Runtime& runtime,
                                const Deadline& deadline);

}  // namespace keylake
