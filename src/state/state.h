// A table's state: a definition, a set of live row addresses, and marks. It is a value, cheap to
// copy. Delta's `remove` actions are no part of it.
#pragma once

#include <vector>

#include "delta/actions.h"
#include "state/definition.h"
#include "state/file_set.h"
#include "state/marks.h"

namespace keylake {

// A step from one state to the next.
struct Edit {
  Rows hide{};    // Addresses that die,
  Rows show{};    // and then addresses that come alive.
  Rows forget{};  // The same for tombstones.
  Rows bury{};
  MarkValues marks{};
  DefinitionPtr definition{};

  bool blind = false;     // It only adds rows, and would add them to any state.
  bool replayed = false;  // A write was left out, because its mark had been reached.
  std::vector<delta::StatementInfo> statements{};  // For the receipt and the history.

  // Whether it leaves every state as it is.
  bool empty() const;
};

struct State {
  DefinitionPtr definition{};  // Null before the table exists.
  FileSet files{};             // A file stays while any of its rows is live.
  FileSet tombstones{};        // Their rows are the keys and sequences of sequenced deletes.
  Marks marks{};

  State with(const Edit& edit) const;

  // The definition; throws NotFound if there is none.
  const Definition& table() const;
};

// The edit that turns `before` into `after`.
Edit diff(const State& before, const State& after);

}  // namespace keylake
