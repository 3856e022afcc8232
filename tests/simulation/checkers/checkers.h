// Each throws Violation if a history breaks a promise.
#pragma once

#include "checkers/versions.h"

namespace keylake::simulation {

using Versions = std::vector<LoggedVersion>;

// There is one order of the calls on the table that respects real time, and in which the model
// gives every version's content, every receipt, every read and every refusal.
void check_serial(const History& history, const Versions& versions);

// That, and all the rest. Gives the versions of the table.
Versions check_all(const History& history);

}  // namespace keylake::simulation
