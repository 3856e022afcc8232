#include <arrow/type.h>
#include <fmt/format.h>

#include "output/records.h"
#include "reading.h"

namespace keylake::cli {
namespace {

using Fact = std::pair<std::string, std::string>;

// What is worth doing, if anything is.
std::vector<Fact> advice_for(const std::string& uri, const std::vector<FileDetails>& files) {
  constexpr int64_t kSmallBytes = 8 << 20;
  constexpr int64_t kSmallFilesAtMost = 40;
  std::map<decltype(FileDetails::partition_values), int64_t> small_files;
  int64_t most_small = 0;
  int64_t live = 0;
  int64_t dead = 0;
  for (const FileDetails& file : files) {
    if (file.size_bytes < kSmallBytes)
      most_small = std::max(most_small, ++small_files[file.partition_values]);
    live += file.live_rows;
    dead += file.physical_rows - file.live_rows;
  }
  std::vector<Fact> advice;
  if (most_small > kSmallFilesAtMost)
    advice.emplace_back("advice", fmt::format("{} small files slow each call: keylake compact {}",
                                              most_small, uri));
  if (4 * dead > live)
    advice.emplace_back(
        "advice",
        fmt::format("{}% of the rows are dead: keylake compact {}, and later keylake vacuum {}",
                    100 * dead / (live + dead), uri, uri));
  return advice;
}

void add_streams(const std::map<std::string, StreamOffset>& offsets, std::vector<Fact>& facts,
                 std::vector<Fact>& advice) {
  for (const auto& [name, offset] : offsets) {
    const std::string place =
        offset.position ? fmt::format("at {}", *offset.position) : "at its start";
    facts.emplace_back(
        "stream " + name,
        offset.lag ? fmt::format("{}, {} versions behind", place, *offset.lag) : place);
    if (offset.lag > 0)
      advice.emplace_back(
          "advice", fmt::format("'{}' lags behind {}: run its job, or keylake sync for a copy",
                                name, offset.source.value_or("")));
  }
}

Batch describe(const Reading& reading) {
  const Snapshot table = reading.snapshot();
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
  std::vector<Fact> advice;
  // Only the newest version can be helped.
  if (!reading.version && !reading.timestamp) {
    advice = advice_for(reading.uri, files);
    add_streams(Table::open(reading.uri).offsets(), facts, advice);
    facts.emplace_back("health", advice.empty() ? "good" : "see the advice");
  }
  std::ranges::copy(advice, std::back_inserter(facts));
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
          "Show a table's key, size, health, columns and properties",
          "keylake describe orders",
          {self->arguments(), {self->printer.argument()}},
          [self] { self->printer.print(describe(*self)); }};
}

}  // namespace keylake::cli
