// Hides some rows, and then inserts others into what is left. Keys are so unique across what is
// replaced and what is kept.
#pragma once

#include <memory>

#include "ops/bound.h"
#include "ops/guard.h"

namespace keylake::ops {

class Overwrite final : public Operation {
 public:
  // Gives the rows to replace in a table of this definition.
  using Range = std::function<std::unique_ptr<Selection>(const Definition&)>;

  // Gives the definition that the table is to have, or null if that is the one it has.
  using Redefine = std::function<DefinitionPtr(const Definition&)>;

  // Every new row must be in the range. `parameters` describe it for the history.
  Overwrite(const Files& files, Range range, StringMap parameters,
            std::unique_ptr<Operation> insert, Redefine redefine = {})
      : files_(files),
        range_(std::move(range)),
        parameters_(std::move(parameters)),
        insert_(std::move(insert)),
        redefine_(std::move(redefine)) {}

  Edit plan(const State& state) override;
  bool keeps_unique(const Names& columns) const override { return insert_->keeps_unique(columns); }

 private:
  struct Work {
    Work(const Definition& table, const Range& range) : selection(range(table)) {}
    std::unique_ptr<Selection> selection;
  };

  const Files& files_;
  Range range_;
  StringMap parameters_;
  std::unique_ptr<Operation> insert_;
  Redefine redefine_;
  Bound<Work> work_;
};

}  // namespace keylake::ops
