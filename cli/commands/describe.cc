#include <arrow/type.h>
#include <fmt/format.h>

#include "output/records.h"
#include "reading.h"

namespace keylake::cli {
namespace {

using Fact = std::pair<std::string, std::string>;

Batch describe(const Snapshot& table) {
  const std::vector<FileDetails> files = table.files();
  const auto total = [&](int64_t FileDetails::* part) {
    int64_t sum = 0;
    for (const FileDetails& file : files) sum += file.*part;
    return sum;
  };
  const int64_t rows = total(&FileDetails::live_rows);
  std::vector<Fact> facts = {
      {"uri", table.uri()},
      {"version", std::to_string(table.version())},
      {"primary key", fmt::format("{}", fmt::join(table.primary_key(), ", "))},
      {"partitioned by", fmt::format("{}", fmt::join(table.partition_by(), ", "))},
      {"rows", std::to_string(rows)},
      {"dead rows", std::to_string(total(&FileDetails::physical_rows) - rows)},
      {"files", std::to_string(files.size())},
      {"bytes", std::to_string(total(&FileDetails::size_bytes))},
      {"index bytes", std::to_string(total(&FileDetails::index_bytes))}};
  const Schema schema = table.schema();
  for (const auto& field : schema->fields()) {
    facts.emplace_back("column " + field->name(),
                       field->type()->ToString() + (field->nullable() ? "" : " not null"));
  }
  for (const auto& [name, value] : table.properties())
    facts.emplace_back("property " + name, value);
  return Records(facts).column("name", &Fact::first).column("value", &Fact::second).batch();
}

}  // namespace

Command describe_command() {
  const auto self = std::make_shared<Reading>();
  return {"describe",
          "Show a table's key, size, columns and properties",
          "keylake describe orders",
          {self->arguments(), {self->printer.argument()}},
          [self] { self->printer.print(describe(self->snapshot())); }};
}

}  // namespace keylake::cli
