#include "delta/column_mapping.h"

#include <functional>

#include "base/fail.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/uuid.h"

namespace keylake::delta {
namespace {

const char* const kPhysicalName = "delta.columnMapping.physicalName";
const char* const kColumnId = "delta.columnMapping.id";

std::string mode_of(const Metadata& metadata) {
  const auto mode = metadata.configuration.find(kMappingModeProperty);
  return mode == metadata.configuration.end() ? "none" : to_lower(mode->second);
}

// The parts of arrays and maps are not mapped.
void for_each_mapped(Schema& fields, bool are_mapped, const std::function<void(Field&)>& visit) {
  for (Field& field : fields) {
    if (are_mapped) visit(field);
    for_each_mapped(field.type.children, field.type.kind == Kind::kStruct, visit);
  }
}

}  // namespace

bool maps_columns(const Metadata& metadata) { return mode_of(metadata) != "none"; }

void read_mapping(Metadata& metadata) {
  if (!maps_columns(metadata)) return;
  const std::string mode = mode_of(metadata);
  if (mode != "id" && mode != "name")
    fail<Unsupported>("keylake does not know the column mapping '{}'", mode);
  for_each_mapped(metadata.schema, true, [&](Field& field) {
    if (!field.metadata.contains(kPhysicalName) || !field.metadata.contains(kColumnId)) {
      fail<Corrupt>("the table maps its columns, but not '{}'", field.name);
    }
    field.physical_name = JsonParser().parse(field.metadata.at(kPhysicalName)).string();
    field.id = static_cast<int32_t>(JsonParser().parse(field.metadata.at(kColumnId)).integer());
    field.is_found_by_id = mode == "id";
  });
}

void extend_mapping(Metadata& metadata) {
  if (!maps_columns(metadata)) return;
  int32_t last = parse_integer<int32_t>(metadata.configuration[kMaxColumnIdProperty]).value_or(0);
  for_each_mapped(metadata.schema, true,
                  [&](const Field& field) { last = std::max(last, field.id); });
  for_each_mapped(metadata.schema, true, [&](Field& field) {
    if (field.metadata.contains(kPhysicalName)) return;
    const Digest name = Digest::of(metadata.id + field.name + field.type.name(), ++last);
    field.metadata[kPhysicalName] =
        fmt::format("\"col-{}\"", Uuid::from_random(name.high, name.low).text());
    field.metadata[kColumnId] = std::to_string(last);
  });
  metadata.configuration[kMaxColumnIdProperty] = std::to_string(last);
  read_mapping(metadata);
}

}  // namespace keylake::delta
