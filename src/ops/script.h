// A transaction: its statements in order, and for each read a check that it would still give the
// same values.
#pragma once

#include <memory>
#include <vector>

#include "read/selection.h"
#include "state/change.h"

namespace keylake {

class Script final : public Change {
 public:
  void add(std::unique_ptr<Change> step) { steps_.push_back(std::move(step)); }

  Edit plan(const State& state) override;

 private:
  std::vector<std::unique_ptr<Change>> steps_;
};

// Changes nothing, and throws Conflict unless `selection` gives the values that it gave on `seen`.
// Rows that have only moved are no conflict. With no columns, only their number is compared.
class ReadCheck final : public Change {
 public:
  ReadCheck(const Files& files, std::shared_ptr<Selection> selection, State seen,
            delta::Schema columns)
      : files_(files),
        selection_(std::move(selection)),
        seen_(std::move(seen)),
        columns_(std::move(columns)) {}

  Edit plan(const State& state) override;

 private:
  const Files& files_;
  std::shared_ptr<Selection> selection_;
  State seen_;
  delta::Schema columns_;
};

}  // namespace keylake
