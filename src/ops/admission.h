// Whether rows that were fitted to one definition may join a table that has another.
#pragma once

#include "state/definition.h"

namespace keylake {

// Throws Conflict unless they may.
void require_same_table(const Definition& fitted_to, const Definition& now);

}  // namespace keylake
