// An insert into a table that has no key.
#pragma once

#include <memory>
#include <utility>

#include "data/source.h"
#include "ops/admission.h"
#include "state/change.h"

namespace keylake {

class Append final : public Change {
 public:
  Append(DefinitionPtr table, std::unique_ptr<Source> source)
      : table_(std::move(table)), source_(std::move(source)) {}

  Edit plan(const State& state) override {
    require_same_table(*table_, state.table());
    return {.show = source_->addresses(source_->all_rows()),
            .blind = true,
            .statements = {{.operation = "INSERT",
                            .counts = {.inserted = static_cast<int64_t>(source_->size())}}}};
  }

 private:
  DefinitionPtr table_;
  std::unique_ptr<Source> source_;
};

}  // namespace keylake
