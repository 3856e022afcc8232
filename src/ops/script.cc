#include "ops/script.h"

#include <algorithm>

#include "keylake/error.h"

namespace keylake::ops {

Edit Script::plan(const State& state) {
  State reached = state;
  std::vector<delta::StatementInfo> statements;
  bool blind = true;
  bool replayed = false;
  for (const auto& step : steps_) {
    Edit edit = step->plan(reached);
    reached = reached.with(edit);
    blind = blind && edit.blind;
    replayed = replayed || edit.replayed;
    std::ranges::move(edit.statements, std::back_inserter(statements));
  }
  Edit net = diff(state, reached);
  net.blind = blind;
  net.replayed = replayed && net.empty();
  net.statements = std::move(statements);
  return net;
}

Edit ReadCheck::plan(const State& state) {
  try {
    if (gives_the_same_(state)) return {};
  } catch (const InvalidArgument&) {
    // Its predicate fails on a row that is new, which is another answer too.
  }
  throw Conflict("another writer changed what this transaction read; run it again");
}

}  // namespace keylake::ops
