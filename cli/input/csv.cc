// CSV and TSV files with a header. Arrow splits the fields, and all of them reach us as text.
#include "input/csv.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/csv/options.h>
#include <arrow/csv/reader.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>

#include "input/format.h"
#include "input/quoting.h"
#include "input/text_values.h"

namespace keylake::cli {
namespace {

// No row can be longer.
constexpr int32_t kBlockBytes = 16 << 20;

Stream read_texts(std::shared_ptr<arrow::io::InputStream> bytes, char separator,
                  const std::vector<std::string>& null_words, bool keep_blank_lines = false) {
  arrow::csv::ReadOptions reading;
  reading.use_threads = false;
  reading.block_size = kBlockBytes;
  arrow::csv::ParseOptions parsing;
  parsing.delimiter = separator;
  parsing.newlines_in_values = true;
  parsing.ignore_empty_lines = !keep_blank_lines;
  arrow::csv::ConvertOptions converting;
  converting.default_column_type = arrow::utf8();
  converting.null_values = null_words;
  converting.null_values.emplace_back("");
  converting.strings_can_be_null = true;
  converting.quoted_strings_can_be_null = false;
  return ok(arrow::csv::StreamingReader::Make(arrow::io::default_io_context(), std::move(bytes),
                                              reading, parsing, converting));
}

class CsvFile final : public RowFile {
 public:
  CsvFile(Bytes bytes, char separator, std::vector<std::string> null_words)
      : bytes_(std::move(bytes)), separator_(separator), null_words_(std::move(null_words)) {}

  void survey(Shape& columns, const arrow::Schema& known) const override {
    require_sound_quoting(*bytes_.stream(), separator_);
    const Stream texts = open();
    std::vector<std::pair<int, Shape*>> unknown;
    for (int i = 0; const std::string& name : texts->schema()->field_names()) {
      Shape& column = columns.member(name);
      if (!find_field(known.fields(), name)) unknown.emplace_back(i, &column);
      ++i;
    }
    while (const Batch batch = unknown.empty() ? nullptr : ok(texts->Next())) {
      for (const auto& [place, column] : unknown) {
        for (const auto text : static_cast<const arrow::StringArray&>(*batch->columns()[place])) {
          if (text) column->see_word(*text);
        }
      }
    }
  }

  Batches read(const Schema& schema) const override {
    const Stream texts = open();
    return [texts, places = places_of(*schema, *texts->schema()), schema,
            rows_before = int64_t{1}]() mutable -> Batch {
      const Batch batch = ok(texts->Next());
      if (!batch) return nullptr;
      arrow::ArrayVector columns;
      for (const auto& field : schema->fields()) try {
          columns.push_back(parse_texts(batch->column(places[columns.size()]), field->type()));
        } catch (const BadValue& bad) {
          refuse("row {} (the header is row 1): column '{}': {}", rows_before + bad.index + 1,
                 field->name(), bad.complaint);
        }
      rows_before += batch->num_rows();
      return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
    };
  }

 private:
  // With one column, a blank line is how a null is written.
  Stream open() const {
    Stream texts = read_texts(bytes_.stream(), separator_, null_words_);
    if (texts->schema()->num_fields() > 1) return texts;
    const std::string& name = texts->schema()->field(0)->name();
    if (name.find_first_of(";|\t") != std::string::npos) {
      refuse("its header '{}' is one field; only commas, or tabs in TSV, separate fields",
             name.substr(0, 100));
    }
    return read_texts(bytes_.stream(), separator_, null_words_, /*keep_blank_lines=*/true);
  }

  Bytes bytes_;
  char separator_;
  std::vector<std::string> null_words_;
};

}  // namespace

std::unique_ptr<RowFile> csv_file(Bytes bytes, char separator,
                                  std::vector<std::string> null_words) {
  return std::make_unique<CsvFile>(std::move(bytes), separator, std::move(null_words));
}

std::vector<std::string> split_csv_line(const std::string& line) try {
  return read_texts(arrow::io::BufferReader::FromString(line + "\n"), ',', {})
      ->schema()
      ->field_names();
} catch (const InvalidArgument&) {
  refuse("'{}' is not a list such as a,b,\"c,d\"", line);
}

}  // namespace keylake::cli
