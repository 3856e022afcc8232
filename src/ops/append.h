// An insert into a table that has no primary key.
#pragma once

#include <memory>
#include <utility>

#include "ops/bound.h"
#include "ops/guard.h"
#include "ops/intake.h"

namespace keylake::ops {

class Append final : public Operation {
 public:
  Append(const Files& files, std::unique_ptr<Source> source, Deadline deadline)
      : files_(files), source_(std::move(source)), deadline_(std::move(deadline)) {}

  Edit plan(const State& state) override {
    return {.show = intake_.to(state, *this).of(source_->addresses(source_->all_rows())),
            .blind = true,
            .statements = {{.operation = "INSERT",
                            .counts = {.inserted = static_cast<int64_t>(source_->size())}}}};
  }

 private:
  struct TableIntake : Intake {
    TableIntake(const Definition& table, const Append& append)
        : Intake(append.files_, *append.source_, Layout::of(table), append.deadline_) {}
  };

  const Files& files_;
  std::unique_ptr<Source> source_;
  Deadline deadline_;
  Bound<TableIntake> intake_;
};

}  // namespace keylake::ops
