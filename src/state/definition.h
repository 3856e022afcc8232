// What a table is, apart from its rows: its columns, its key and its properties.
#pragma once

#include <memory>

#include "delta/actions.h"

namespace keylake {

class Definition {
 public:
  // Throws Corrupt if the metadata names columns that it lacks.
  Definition(delta::Protocol protocol, delta::Metadata metadata);

  const delta::Protocol& protocol() const { return protocol_; }
  const delta::Metadata& metadata() const { return metadata_; }
  const delta::Schema& schema() const { return metadata_.schema; }
  const Names& partition_columns() const { return metadata_.partition_columns; }
  // Empty if there is none.
  const Names& primary_key() const { return primary_key_; }

  bool writes_deletion_vectors() const;
  bool append_only() const;

 private:
  delta::Protocol protocol_;
  delta::Metadata metadata_;
  Names primary_key_;
};

using DefinitionPtr = std::shared_ptr<const Definition>;

// The columns with these names, in this order. Throws InvalidArgument if one is unknown or repeats.
delta::Schema select_columns(const delta::Schema& schema, const Names& names);

}  // namespace keylake
