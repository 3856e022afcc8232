// A table's state: a definition and a set of live row addresses. It is a value, cheap to copy.
// Delta's `remove` actions are no part of it.
#pragma once

#include <vector>

#include "delta/actions.h"
#include "state/definition.h"
#include "state/file_set.h"

namespace keylake {

// A step from one state to the next.
struct Edit {
  Rows hide{};  // Addresses that die,
  Rows show{};  // and then addresses that come alive.
  DefinitionPtr definition{};
  bool blind = false;  // It only adds rows, and would add them to any state.
  std::vector<delta::StatementInfo> statements{};  // For the receipt and the history.

  // Whether it leaves every state as it is.
  bool empty() const;
};

struct State {
  DefinitionPtr definition;  // Null before the table exists.
  FileSet files;             // A file stays while any of its rows is live.

  State with(const Edit& edit) const;

  // The definition; throws NotFound if there is none.
  const Definition& table() const;
  Rows live_rows() const;
};

// The edit that turns `before` into `after`.
Edit diff(const State& before, const State& after);

}  // namespace keylake
