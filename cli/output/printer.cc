#include "output/printer.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include <arrow/array.h>
#include <arrow/io/stdio.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>

#include "output/aligned.h"
#include "output/cells.h"
#include "output/terminal.h"

namespace keylake::cli {
namespace {

using NextBatch = std::function<Batch()>;

// A null is an empty field, and so the empty string is quoted.
std::string csv_field(const std::optional<std::string>& cell) {
  if (!cell) return "";
  if (!cell->empty() && cell->find_first_of(",\"\r\n") == std::string::npos) return *cell;
  std::string quoted = "\"";
  for (const char byte : *cell) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + '"';
}

void print_csv(const arrow::Schema& schema, const NextBatch& next) {
  const auto separator = [&](int column) { return column + 1 < schema.num_fields() ? ',' : '\n'; };
  std::string text;
  for (int i = 0; i < schema.num_fields(); ++i)
    text += csv_field(schema.field(i)->name()) + separator(i);
  print_text(text);
  while (const Batch batch = next()) {
    std::vector<std::vector<std::optional<std::string>>> columns;
    for (const Array& column : batch->columns()) columns.push_back(plain_cells(column));
    text.clear();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      for (int i = 0; i < schema.num_fields(); ++i)
        text += csv_field(columns[i][row]) + separator(i);
    }
    print_text(text);
  }
}

void print_json_lines(const NextBatch& next) {
  while (const Batch batch = next()) {
    std::string text;
    for (const std::string& line : json_cells(ok(batch->ToStructArray()))) text += line + '\n';
    print_text(text);
  }
}

void print_parquet(const arrow::Schema& schema, const NextBatch& next) {
  const auto writer = ok(parquet::arrow::FileWriter::Open(
      schema, arrow::default_memory_pool(), std::make_shared<arrow::io::StdoutStream>(),
      parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build()));
  while (const Batch batch = next()) ok(writer->WriteRecordBatch(*batch));
  ok(writer->Close());
  print_text("");
}

}  // namespace

Argument Printer::argument() {
  return {"--format",
          &format_,
          "Of the output: by default a table on a terminal, and else csv",
          {"table", "csv", "jsonl", "parquet"}};
}

void Printer::print(const Data& rows, int64_t limit) const {
  constexpr int64_t kBatchRows = 4096;
  const Stream stream = rows.stream();
  Batch rest;
  const NextBatch next = [&]() -> Batch {
    while (limit > 0 && (!rest || rest->num_rows() == 0)) {
      rest = ok(stream->Next());
      if (!rest) limit = 0;
    }
    if (limit == 0) return nullptr;
    Batch batch = rest->Slice(0, std::min(limit, kBatchRows));
    rest = rest->Slice(batch->num_rows());
    limit -= batch->num_rows();
    return batch;
  };
  const Schema schema = rows.schema();
  if (format_ == "jsonl") return print_json_lines(next);
  if (format_ == "parquet") return print_parquet(*schema, next);
  if (format_ == "csv" || (format_.empty() && isatty(STDOUT_FILENO) == 0))
    return print_csv(*schema, next);
  AlignedTable table(*schema);
  print_text(table.first_lines(next()));
  while (const Batch batch = next()) print_text(table.more_lines(*batch));
}

void print_text(std::string_view text) {
  end_progress();
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Unavailable("cannot write the output: " + std::generic_category().message(errno));
  }
}

}  // namespace keylake::cli
