// Creating a table, with or without its first rows.
#pragma once

#include <memory>

#include "runtime/runtime.h"
#include "state/change.h"

namespace keylake::ops {

struct TableDesign {
  delta::Schema schema;
  Names primary_key;
  Names partition_columns;
  std::vector<Names> unique;
  std::optional<std::string> sequence_by;
  bool deletion_vectors;
  StringMap properties;
  std::optional<std::string> view{};  // The definition of a materialized view.
};

// Throws InvalidArgument if the design makes no sound table.
DefinitionPtr define_table(TableDesign design, Runtime& runtime);

class Create final : public Change {
 public:
  // `load`, if given, runs on the new table in the same commit, or on the one that exists.
  Create(DefinitionPtr definition, bool exist_ok, std::unique_ptr<Change> load)
      : definition_(std::move(definition)), exist_ok_(exist_ok), load_(std::move(load)) {}

  Edit plan(const State& state) override;

 private:
  DefinitionPtr definition_;
  bool exist_ok_;
  std::unique_ptr<Change> load_;
};

// Throws AlreadyExists unless a table that is there may stand for the one wanted.
void require_creatable(const State& state, const Definition& wanted, bool exist_ok);

}  // namespace keylake::ops
