#include "stream/view_record.h"

#include "base/json.h"
#include "base/json_writer.h"
#include "delta/features.h"
#include "keylake/error.h"

namespace keylake {
namespace {

constexpr int64_t kViewFormat = 1;

Json parse_record(JsonParser& parser, const std::string& text) {
  const Json json = parser.parse(text);
  if (json["format"].integer() != kViewFormat) throw Unsupported("the view needs a later keylake");
  return json;
}

void write_versions(JsonWriter& json, const SourceVersions& versions) {
  json.begin_object();
  for (const auto& [name, source] : versions) {
    json.key(name)
        .begin_object()
        .key("id")
        .string(source.table_id)
        .key("version")
        .integer(source.version)
        .end_object();
  }
  json.end_object();
}

SourceVersions parse_versions(const Json& json) {
  SourceVersions versions;
  for (const auto& [name, source] : json.members())
    versions[std::string(name)] = {source["id"].string(), source["version"].integer()};
  return versions;
}

}  // namespace

std::string definition_text(const ViewDefinition& definition) {
  JsonWriter json;
  json.begin_object().key("format").integer(kViewFormat).key("query").string(definition.query);
  json.key("sources").string_map(definition.sources).key("driver").string(definition.driver);
  return json.key("copiedColumns").string_map(definition.copied_columns).end_object().take();
}

ViewDefinition definition_of(const Definition& table) {
  const auto found = table.metadata().configuration.find(delta::kViewProperty);
  if (found == table.metadata().configuration.end())
    throw InvalidArgument("the table here is not a view");
  JsonParser parser;
  const Json json = parse_record(parser, found->second);
  return {.query = json["query"].string(),
          .sources = json.string_map("sources"),
          .driver = json["driver"].string(),
          .copied_columns = json.string_map("copiedColumns")};
}

Progress Progress::parse(const DomainValue& text) {
  if (!text) return {};
  JsonParser parser;
  const Json json = parse_record(parser, *text);
  Progress progress{.base = parse_versions(json["base"]), .ahead = {}};
  for (const Json& item : json.items("ahead"))
    progress.ahead[item.string_map("partition")] = parse_versions(item["versions"]);
  return progress;
}

std::string Progress::text() const {
  JsonWriter json;
  write_versions(json.begin_object().key("format").integer(kViewFormat).key("base"), base);
  json.key("ahead").begin_array();
  for (const auto& [partition, versions] : ahead) {
    write_versions(json.begin_object().key("partition").string_map(partition).key("versions"),
                   versions);
    json.end_object();
  }
  return json.end_array().end_object().take();
}

}  // namespace keylake
