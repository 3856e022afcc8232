// What a materialized view stores: its definition, in a property, and its progress, in a domain.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "keylake/view_definition.h"
#include "state/state.h"

namespace keylake {

std::string definition_text(const ViewDefinition& definition);
// Throws InvalidArgument if the table is no view.
ViewDefinition definition_of(const Definition& table);

struct SourceVersion {
  std::string table_id;
  int64_t version;

  bool operator==(const SourceVersion&) const = default;
};

// By the source's name.
using SourceVersions = std::map<std::string, SourceVersion>;

// Which versions of the sources each partition's rows were computed from.
struct Progress {
  SourceVersions base;  // Of all but those that are ahead. Empty before the first whole refresh.
  std::map<delta::PartitionValues, SourceVersions> ahead;

  static Progress parse(const DomainValue& text);
  std::string text() const;

  const SourceVersions& of(const delta::PartitionValues& partition) const {
    const auto found = ahead.find(partition);
    return found == ahead.end() ? base : found->second;
  }
};

}  // namespace keylake
