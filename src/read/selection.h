// A question whose answer is a set of live rows. Like a Change, it is a function of the state,
// and may remember facts about files.
#pragma once

#include <memory>

#include "read/join.h"

namespace keylake {

class Selection {
 public:
  virtual ~Selection() = default;

  // Each file once, in order of arrival.
  virtual Rows select(const State& state) = 0;
  virtual uint64_t count(const State& state) { return count_rows(select(state)); }
};

class AllRows final : public Selection {
 public:
  Rows select(const State& state) override { return state.live_rows(); }
  // From the log alone.
  uint64_t count(const State& state) override;
};

// The rows with given keys.
class KeyLookup final : public Selection {
 public:
  // `keys` has the key's columns. They are all held in memory.
  KeyLookup(const Files& files, const Key& key, const RowStream& keys);

  Rows select(const State& state) override;
  // For each row that `select` gives, in turn, the number of the first key that names it.
  std::vector<Position> askers(const State& state);

 private:
  Deadline never_;
  Source keys_;
  Join join_;
};

}  // namespace keylake
