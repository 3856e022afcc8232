// The keys that a predicate confines its rows to, so that an index can find them.
#pragma once

#include <optional>

#include "expr/expression.h"

namespace keylake::expr {

struct FixedKeys {
  TablePtr keys;  // Every row that matches has one of these.
  bool suffice;   // And every row that has one of them matches.
};

// `predicate` is bound to `columns`, which include those of `key`. Nothing if it does not fix all
// of them.
std::optional<FixedKeys> fixed_keys(const Expression& predicate, const delta::Schema& columns,
                                    const delta::Schema& key);

}  // namespace keylake::expr
