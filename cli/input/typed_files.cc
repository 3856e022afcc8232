// Parquet and Arrow files, which tell their own types.
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/properties.h>

#include "input/format.h"

namespace keylake::cli {
namespace {

struct Opened {
  Schema schema;
  Batches batches;
};

class TypedFile final : public RowFile {
 public:
  explicit TypedFile(std::function<Opened()> open) : open_(std::move(open)) {}

  void survey(Shape& columns, const arrow::Schema& /*known*/) const override {
    const Opened file = open_();
    for (const auto& field : file.schema->fields()) columns.member(field->name()).see_field(field);
  }

  Batches read(const Schema& schema) const override {
    Opened file = open_();
    const std::vector<int> places = places_of(*schema, *file.schema);
    for (int i = 0; i < schema->num_fields(); ++i) {
      const Type& type = file.schema->field(places[i])->type();
      if (!type->Equals(schema->field(i)->type())) {
        refuse("its column '{}' is {}, and {} in an earlier file; load them one at a time",
               schema->field(i)->name(), type->ToString(), schema->field(i)->type()->ToString());
      }
    }
    return [next = std::move(file.batches), places, schema]() -> Batch {
      const Batch batch = next();
      if (!batch) return nullptr;
      ok(batch->ValidateFull());
      return arrow::RecordBatch::Make(schema, batch->num_rows(),
                                      ok(batch->SelectColumns(places))->columns());
    };
  }

 private:
  std::function<Opened()> open_;
};

Opened open_parquet(const Bytes& bytes) {
  parquet::ReaderProperties pages;
  pages.enable_buffered_stream();
  pages.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrays;
  arrays.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  ok(builder.Open(bytes.seekable(), pages));
  const std::shared_ptr<parquet::arrow::FileReader> file = ok(builder.properties(arrays)->Build());
  const Stream stream = ok(file->GetRecordBatchReader());
  return {stream->schema(), [file, stream] { return ok(stream->Next()); }};
}

Opened open_arrow(const Bytes& bytes) {
  if (bytes.first(6) != "ARROW1") {
    const Stream stream = ok(arrow::ipc::RecordBatchStreamReader::Open(bytes.stream()));
    return {stream->schema(), [stream] { return ok(stream->Next()); }};
  }
  const auto file = ok(arrow::ipc::RecordBatchFileReader::Open(bytes.seekable()));
  return {file->schema(), [file, next = 0]() mutable {
            return next < file->num_record_batches() ? ok(file->ReadRecordBatch(next++)) : nullptr;
          }};
}

}  // namespace

std::unique_ptr<RowFile> parquet_file(const Bytes& bytes) {
  return std::make_unique<TypedFile>([bytes] { return open_parquet(bytes); });
}

std::unique_ptr<RowFile> arrow_file(const Bytes& bytes) {
  return std::make_unique<TypedFile>([bytes] { return open_arrow(bytes); });
}

}  // namespace keylake::cli
