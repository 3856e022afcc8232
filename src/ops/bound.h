// What a change works out from a table's columns, keys and partitioning. It is made again when it
// is planned on a table where those differ, so a write in flight outlives a change of definition.
#pragma once

#include <memory>

#include "state/state.h"

namespace keylake {

template <class T>
class Bound {
 public:
  // T is constructed from the definition and `arguments`.
  template <class... Arguments>
  T& to(const State& state, Arguments&... arguments) {
    if (!value_ || !state.table().has_layout_of(*table_)) {
      value_ = std::make_unique<T>(state.table(), arguments...);
      table_ = state.definition;
    }
    return *value_;
  }

 private:
  DefinitionPtr table_;
  std::unique_ptr<T> value_;
};

}  // namespace keylake
