#include "input/input.h"

#include <algorithm>
#include <filesystem>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "input/format.h"

namespace keylake::cli {
namespace {

std::string guess_format(const std::string& path, const Bytes& bytes) {
  const std::string start = bytes.first(4096);
  if (start.starts_with("PAR1")) return "parquet";
  if (start.starts_with("ARROW1") || start.starts_with("\xff\xff\xff\xff")) return "arrow";
  std::filesystem::path name = path;
  if (name.extension() == ".gz" || name.extension() == ".zst") name = name.stem();
  for (const char* format : {"csv", "tsv", "jsonl", "parquet", "arrow"}) {
    if (same_name(name.extension().string(), std::string(".") + format)) return format;
  }
  const size_t first = start.find_first_not_of(" \r\n\xef\xbb\xbf");
  if (first != std::string::npos && (start[first] == '{' || start[first] == '[')) return "jsonl";
  return start.find('\t') < start.find_first_of(",\n") ? "tsv" : "csv";
}

std::unique_ptr<RowFile> open_file(const std::string& path, const InputOptions& options,
                                   const Incomplete& incomplete) {
  Bytes bytes(path);
  const std::string format = options.format.empty() ? guess_format(path, bytes) : options.format;
  if (format == "parquet") return parquet_file(bytes);
  if (format == "arrow") return arrow_file(bytes);
  if (format == "jsonl") return json_lines_file(std::move(bytes), incomplete);
  return csv_file(std::move(bytes), format == "tsv" ? '\t' : ',', options.null_words);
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
        files_.emplace_back(open_file(path, options, incomplete))->survey(columns, known);
      });
    }
    schema_ = arrow::schema(columns.fields(known.fields(), exact));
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
      {"--null", &null_words, "A CSV field that means null even in a column of text, such as NA"}};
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
