#include "ops/script.h"

#include <algorithm>

#include "read/same_values.h"

namespace keylake {

Edit Script::plan(const State& state) {
  State reached = state;
  std::vector<delta::StatementInfo> statements;
  bool blind = true;
  for (const auto& step : steps_) {
    Edit edit = step->plan(reached);
    reached = reached.with(edit);
    blind = blind && edit.blind;
    std::ranges::move(edit.statements, std::back_inserter(statements));
  }
  Edit net = diff(state, reached);
  net.blind = blind;
  net.statements = std::move(statements);
  return net;
}

Edit ReadCheck::plan(const State& state) {
  const bool same = columns_.empty() ? selection_->count(seen_) == selection_->count(state)
                                     : same_values(files_, selection_->select(seen_),
                                                   selection_->select(state), columns_);
  if (!same) throw Conflict("another writer changed what this transaction read; run it again");
  return {};
}

}  // namespace keylake
