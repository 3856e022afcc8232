#include "delta/stats.h"

#include <simdjson.h>

#include "base/json_writer.h"
#include "base/text.h"

namespace keylake::delta {
namespace {

// Calls visit(name, text) for each member of an object, and tells whether it was well formed.
// The text is exactly as written, because a decimal must never pass through a double.
template <class Visit>
bool for_each_member(std::string_view json, const Visit& visit) try {
  thread_local simdjson::ondemand::parser parser;
  const simdjson::padded_string padded(json);
  simdjson::ondemand::document document = parser.iterate(padded);
  for (simdjson::ondemand::field member : document.get_object()) {
    const std::string_view name = member.unescaped_key();
    std::string_view text = simdjson::to_json_string(member.value());
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    visit(name, text);
  }
  return true;
} catch (const simdjson::simdjson_error&) {
  return false;
}

void write_bounds(JsonWriter& json, const std::vector<ColumnStats>& columns,
                  std::string ColumnStats::* bound) {
  json.begin_object();
  for (const ColumnStats& column : columns) {
    if (!(column.*bound).empty()) json.key(column.name).raw(column.*bound);
  }
  json.end_object();
}

}  // namespace

std::string write_stats(uint64_t rows, const std::vector<ColumnStats>& columns) {
  JsonWriter json;
  json.begin_object().key("numRecords").integer(static_cast<int64_t>(rows));
  write_bounds(json.key("minValues"), columns, &ColumnStats::min);
  write_bounds(json.key("maxValues"), columns, &ColumnStats::max);
  json.key("nullCount").begin_object();
  for (const ColumnStats& column : columns) json.key(column.name).integer(column.null_count);
  return json.end_object().end_object().take();
}

std::optional<uint64_t> parse_row_count(std::string_view stats) {
  std::optional<uint64_t> rows;
  for_each_member(stats, [&](std::string_view name, std::string_view text) {
    if (name == "numRecords") rows = parse_integer<uint64_t>(text);
  });
  return rows;
}

std::string loosen_stats(std::string_view stats, uint64_t rows) {
  if (stats.ends_with(R"("tightBounds":false})")) return std::string(stats);
  JsonWriter json;
  json.begin_object().key("numRecords").integer(static_cast<int64_t>(rows));
  const JsonWriter bare = json;
  const bool well_formed =
      for_each_member(stats, [&](std::string_view name, std::string_view text) {
        if (name != "numRecords" && name != "tightBounds") json.key(name).raw(text);
      });
  if (!well_formed) json = bare;
  return json.key("tightBounds").boolean(false).end_object().take();
}

}  // namespace keylake::delta
