// The changes that can be made to a table's metadata, for a new table or one that exists. Each
// throws InvalidArgument if it would make no sound table.
#pragma once

#include <optional>

#include "state/definition.h"

namespace keylake::ops {

// Throws InvalidArgument unless the columns could be a key.
void require_key_types(const delta::Metadata& metadata, const Names& columns);

void set_primary_key(delta::Metadata& metadata, const Names& columns);
void set_sequence(delta::Metadata& metadata, const std::string& column);
void set_partitions(delta::Metadata& metadata, const Names& columns);

// These two change nothing if the table has the same constraint.
void add_unique(delta::Metadata& metadata, const Names& columns);
void add_check(delta::Metadata& metadata, const std::string& name, const std::string& predicate);

void add_columns(delta::Metadata& metadata, const delta::Schema& columns);
// Adds, as nullable, the columns and the struct fields of `given` that the table lacks. Any that
// has no type, because all its values are null, is left out.
void merge_columns(delta::Metadata& metadata, const delta::Schema& given);

// Gives the table these columns in place of its own. Those of its key and sequence keep their
// types. With no `partition_columns`, the old ones stay as far as they can.
void replace_columns(delta::Metadata& metadata, const delta::Schema& columns,
                     const std::optional<Names>& partition_columns);

// Nothing removes the property.
void set_property(delta::Metadata& metadata, const std::string& name,
                  const std::optional<std::string>& value);

// With the protocol that it needs. Throws Unsupported if keylake could not then write the table.
DefinitionPtr define(delta::Metadata metadata, const delta::Protocol& current);

// The same table, with the feature that domains need. Null if it has that already.
DefinitionPtr with_domains(const Definition& table);

}  // namespace keylake::ops
