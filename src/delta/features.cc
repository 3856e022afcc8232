#include "delta/features.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/fail.h"

namespace keylake::delta {
namespace {

enum class Support : uint8_t { kNone, kRead, kWrite };

struct Feature {
  std::string_view name;
  int since_writer_version;  // The lowest that implies it; 7 if it must be listed.
  bool binds_readers;
  Support support;  // When it is in use. A feature that is only listed asks nothing of us.
  bool (*in_use)(const Metadata&);
};

bool has_property_under(const Metadata& metadata, std::string_view prefix) {
  return std::ranges::any_of(metadata.configuration,
                             [&](const auto& pair) { return pair.first.starts_with(prefix); });
}

bool has_field_metadata(const Metadata& metadata, const std::string& name) {
  return any_field(metadata.schema,
                   [&](const Field& field) { return field.metadata.contains(name); });
}

bool never(const Metadata& /*metadata*/) { return false; }

constexpr std::array kFeatures = {
    Feature{"appendOnly", 2, false, Support::kWrite,
            [](const Metadata& table) { return is_on(table, kAppendOnlyProperty); }},
    // Spark refuses to read a NOT NULL column unless this is listed.
    Feature{"invariants", 2, false, Support::kWrite,
            [](const Metadata& table) {
              return has_field_metadata(table, "delta.invariants") ||
                     any_field(table.schema, [](const Field& field) { return !field.nullable; });
            }},
    Feature{"checkConstraints", 3, false, Support::kWrite,
            [](const Metadata& table) { return has_property_under(table, kCheckPrefix); }},
    Feature{"changeDataFeed", 4, false, Support::kWrite,
            [](const Metadata& table) { return is_on(table, kChangeFeedProperty); }},
    Feature{"generatedColumns", 4, false, Support::kRead,
            [](const Metadata& table) {
              return has_field_metadata(table, "delta.generationExpression");
            }},
    Feature{"columnMapping", 5, true, Support::kNone,
            [](const Metadata& table) {
              const auto mode = table.configuration.find("delta.columnMapping.mode");
              return mode != table.configuration.end() && to_lower(mode->second) != "none";
            }},
    Feature{
        "identityColumns", 6, false, Support::kRead,
        [](const Metadata& table) { return has_field_metadata(table, "delta.identity.start"); }},
    Feature{"deletionVectors", 7, true, Support::kWrite,
            [](const Metadata& table) { return is_on(table, kDeletionVectorsProperty); }},
    Feature{"timestampNtz", 7, true, Support::kWrite,
            [](const Metadata& table) {
              return any_field(table.schema, [](const Field& field) {
                return field.type.kind == Kind::kTimestampNtz;
              });
            }},
    Feature{"inCommitTimestamp", 7, false, Support::kRead,
            [](const Metadata& table) { return is_on(table, "delta.enableInCommitTimestamps"); }},
    Feature{"domainMetadata", 7, false, Support::kWrite,
            [](const Metadata& table) { return table.configuration.contains(kSequenceProperty); }},
    Feature{"vacuumProtocolCheck", 7, true, Support::kWrite, never},
    // A column of this type is refused when the schema is parsed.
    Feature{"variantType", 7, true, Support::kNone, never},
    // The fence: other writers do not know it, so they refuse a table whose keys they would break.
    Feature{"keylakePrimaryKey", 7, false, Support::kWrite,
            [](const Metadata& table) {
              return table.configuration.contains(kPrimaryKeyProperty) ||
                     table.configuration.contains(kUniqueProperty);
            }},
};

void require(const std::set<std::string>& listed, const Metadata& metadata, Support needed) {
  const auto refuse = [&](std::string_view name) {
    fail<Unsupported>("keylake cannot {} a table that uses the Delta feature '{}'",
                      needed == Support::kRead ? "read" : "write to", name);
  };
  for (const std::string& name : listed) {
    if (std::ranges::find(kFeatures, name, &Feature::name) == kFeatures.end()) refuse(name);
  }
  for (const Feature& feature : kFeatures) {
    if (feature.support < needed && feature.in_use(metadata)) refuse(feature.name);
  }
}

}  // namespace

bool is_on(const Metadata& metadata, const std::string& property) {
  const auto found = metadata.configuration.find(property);
  return found != metadata.configuration.end() && equal_ignoring_case(found->second, "true");
}

Protocol protocol_for(const Metadata& metadata, const Protocol& current, std::string_view also) {
  const auto is_needed = [&](const Feature& feature) {
    return feature.name == also || feature.in_use(metadata);
  };
  Protocol protocol = current;
  for (const Feature& feature : kFeatures) {
    if (!is_needed(feature)) continue;
    protocol.min_writer_version =
        std::max<int64_t>(protocol.min_writer_version, feature.since_writer_version);
  }
  if (protocol.min_writer_version < 7) return protocol;
  for (const Feature& feature : kFeatures) {
    const bool was_implied = current.min_writer_version < 7 &&
                             current.min_writer_version >= feature.since_writer_version;
    if (!was_implied && !is_needed(feature)) continue;
    protocol.writer_features.emplace(feature.name);
    if (!feature.binds_readers) continue;
    protocol.reader_features.emplace(feature.name);
    protocol.min_reader_version = 3;
  }
  return protocol;
}

void require_readable(const Protocol& protocol, const Metadata& metadata) {
  if (protocol.min_reader_version > 3) {
    fail<Unsupported>("keylake cannot read Delta reader version {}", protocol.min_reader_version);
  }
  require(protocol.reader_features, metadata, Support::kRead);
}

void require_writable(const Protocol& protocol, const Metadata& metadata) {
  if (protocol.min_writer_version > 7) {
    fail<Unsupported>("keylake cannot write Delta writer version {}", protocol.min_writer_version);
  }
  require(protocol.writer_features, metadata, Support::kWrite);
}

}  // namespace keylake::delta
