// Runs the real library through one seed's history.
#pragma once

#include "world.h"

namespace keylake::simulation {

struct Run {
  History history;
  Tally tally;
  std::string trace;  // Only if it was asked for, which changes nothing else.
};

Run simulate(uint64_t seed, bool is_traced);

}  // namespace keylake::simulation
