// Hides the rows that meet a predicate. An update shows rows derived from them, and a delete none.
#pragma once

#include <optional>

#include "ops/bound.h"
#include "ops/derivation.h"
#include "ops/guard.h"

namespace keylake::ops {

class Update final : public Operation {
 public:
  Update(const Files& files, std::optional<expr::Formula> where, std::optional<Assignments> set,
         expr::Constants constants, Deadline deadline)
      : files_(files),
        where_(std::move(where)),
        set_(std::move(set)),
        constants_(std::move(constants)),
        deadline_(std::move(deadline)) {}

  Edit plan(const State& state) override;
  bool keeps_unique(const Names& columns) const override {
    return !set_ || !set_->touches(columns);
  }

 private:
  struct Work {
    Work(const Definition& table, const Update& update);

    std::unique_ptr<Selection> selection;
    std::optional<Derivation> derivation;
  };

  const Files& files_;
  std::optional<expr::Formula> where_;
  std::optional<Assignments> set_;
  expr::Constants constants_;
  Deadline deadline_;
  Bound<Work> work_;
};

// As the history keeps them: a long predicate is cut, and of assignments only the columns are
// named.
std::string recorded(const expr::Formula& predicate);
std::string recorded(const Assignments& assignments);

}  // namespace keylake::ops
