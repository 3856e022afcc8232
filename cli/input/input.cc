#include "input/input.h"

#include <algorithm>
#include <filesystem>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "input/format.h"
#include "output/terminal.h"

namespace keylake::cli {
namespace {

// Empty unless it is a format of bytes, and not of text.
std::string binary_format(const std::string& path, const Bytes& bytes) {
  const std::string start = bytes.first(8);
  if (start.starts_with("PAR1") || path.ends_with(".parquet")) return "parquet";
  if (start.starts_with("ARROW1") || start.starts_with("\xff\xff\xff\xff") ||
      path.ends_with(".arrow"))
    return "arrow";
  if (start.starts_with("PK\x03\x04"))
    refuse("it is a workbook or an archive; save its rows as CSV");
  return "";
}

std::string text_format(const std::string& path, const Bytes& bytes) {
  std::filesystem::path name = path;
  if (name.extension() == ".gz" || name.extension() == ".zst") name = name.stem();
  for (const char* format : {"csv", "tsv", "jsonl"}) {
    if (same_name(name.extension().string(), std::string(".") + format)) return format;
  }
  const std::string start = bytes.first(4096);
  const size_t first = start.find_first_not_of(" \r\n\xef\xbb\xbf");
  return first != std::string::npos && (start[first] == '{' || start[first] == '[') ? "jsonl"
                                                                                    : "csv";
}

std::string separators_for(const std::string& format, const std::optional<std::string>& given) {
  if (!given) return format == "tsv" ? "\t,;|" : ",\t;|";
  if (given == "tab" || given == "\\t") return "\t";
  if (given->size() != 1 || given->find_first_of("\"\r\n") == 0)
    throw UsageError("--separator must be one character, or tab");
  return *given;
}

std::unique_ptr<RowFile> open_file(const std::string& path, const InputOptions& options,
                                   const arrow::Schema& known, const Incomplete& incomplete) {
  Bytes bytes(path);
  std::string format = options.format.empty() ? binary_format(path, bytes) : options.format;
  if (format == "parquet" && !options.debezium) return parquet_file(bytes);
  if (format == "arrow" && !options.debezium) return arrow_file(bytes);
  bytes.decode(options.encoding);
  if (options.debezium)
    return json_lines_file(bytes, options.spelling, incomplete,
                           options.debezium->rewrite_for(bytes));
  if (format.empty()) format = text_format(path, bytes);
  if (format == "jsonl") return json_lines_file(std::move(bytes), options.spelling, incomplete);
  return csv_file(std::move(bytes), separators_for(format, options.separator), options, known);
}

template <class Read>
auto naming(const std::string& path, const Read& read) try {
  return read();
} catch (const Error& error) {
  error.rethrow_in(path == "-" ? "the standard input" : path);
}

class FileStream final : public arrow::RecordBatchReader {
 public:
  FileStream(std::vector<std::string> paths, const InputOptions& options,
             const arrow::Schema& known, const std::vector<std::string>& exact)
      : paths_(std::move(paths)) {
    const auto incomplete = [this, rows = options.incomplete_rows](size_t place) {
      if (rows) rows->push_back(rows_given_ + place);
    };
    Shape columns;
    for (const std::string& path : paths_) {
      naming(path, [&] {
        files_.emplace_back(open_file(path, options, known, incomplete))->survey(columns, known);
      });
    }
    arrow::FieldVector given = known.fields();
    for (const std::string& name : options.text_columns)
      given.push_back(arrow::field(name, arrow::utf8()));
    schema_ = arrow::schema(columns.fields(given, exact));
    for (const std::string& name : options.text_columns) {
      if (!find_field(schema_->fields(), name))
        refuse("--text names '{}', which the input lacks", name);
    }
  }

  Schema schema() const override { return schema_; }

  // keylake lets an error that its input throws pass through to the caller.
  arrow::Status ReadNext(Batch* batch) override {
    for (*batch = nullptr; current_ < files_.size(); ++current_, batches_ = nullptr) {
      *batch = naming(paths_[current_], [&] {
        if (!batches_) batches_ = files_[current_]->read(schema_);
        return batches_();
      });
      if (*batch) break;
    }
    if (*batch) rows_given_ += (*batch)->num_rows();
    note_rows_read(rows_given_);
    return arrow::Status::OK();
  }

 private:
  std::vector<std::string> paths_;
  std::vector<std::unique_ptr<RowFile>> files_;
  Schema schema_;
  size_t current_ = 0;
  Batches batches_;
  uint64_t rows_given_ = 0;
};

}  // namespace

Arguments InputOptions::arguments() {
  return {
      {"--input-format",
       &format,
       "If a file's name and first bytes do not tell",
       {"csv", "tsv", "jsonl", "parquet", "arrow"}},
      {"--null", &null_words, "A CSV field that means null even in a column of text, such as NA"},
      {"--text", &text_columns, "A new column that stays text, whatever it looks like"},
      {"--dates", &spelling.date_order, "How to read 03/04/2026", {"day-first", "month-first"}},
      {"--decimal", &spelling.decimal_mark, "How to read 1,234", {"point", "comma"}},
      {"--separator", &separator, "Of a CSV's fields, if its first lines do not tell"},
      {"--skip-lines", &skip_lines, "How many lines are above a CSV's header"},
      {"--encoding", &encoding, "If it is not UTF-8, UTF-16 or Windows-1252: ISO-8859-2, say"}};
}

std::vector<int> places_of(const arrow::Schema& wanted, const arrow::Schema& file) {
  std::vector<int> places;
  for (const auto& field : wanted.fields()) {
    const size_t before = places.size();
    for (int i = 0; i < file.num_fields(); ++i) {
      if (same_name(file.field(i)->name(), field->name())) places.push_back(i);
    }
    if (places.size() == before)
      refuse("it lacks the column '{}', which another file has", field->name());
    if (places.size() > before + 1) refuse("it has the column '{}' twice", field->name());
  }
  return places;
}

Stream read_files(const std::vector<std::string>& paths, const InputOptions& options,
                  const arrow::Schema& known) {
  return std::make_shared<FileStream>(paths, options, known, std::vector<std::string>());
}

Stream read_new_files(const std::vector<std::string>& paths, const InputOptions& options,
                      const std::vector<std::string>& key) {
  return std::make_shared<FileStream>(paths, options, arrow::Schema({}), key);
}

}  // namespace keylake::cli
