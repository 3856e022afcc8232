#include "data/row_streams.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

namespace keylake {
namespace {

class StreamReader final : public arrow::RecordBatchReader {
 public:
  StreamReader(SchemaPtr schema, RowStream stream)
      : schema_(std::move(schema)), stream_(std::move(stream)) {}

  SchemaPtr schema() const override { return schema_; }

  arrow::Status ReadNext(BatchPtr* batch) override {
    while (!(*batch = piece_ ? must(piece_->Next()) : nullptr)) {
      const TablePtr rows = stream_();
      if (!rows) break;
      piece_ = std::make_unique<arrow::TableBatchReader>(rows);
    }
    return arrow::Status::OK();
  }

 private:
  SchemaPtr schema_;
  RowStream stream_;
  std::unique_ptr<arrow::TableBatchReader> piece_;
};

}  // namespace

RowStream chain(std::function<RowStream()> next) {
  return [next = std::move(next), current = RowStream()]() mutable -> TablePtr {
    while (current || (current = next())) {
      if (TablePtr rows = current()) return rows;
      current = nullptr;
    }
    return nullptr;
  };
}

RowStream transform(RowStream stream, std::function<TablePtr(TablePtr)> change) {
  return [stream = std::move(stream), change = std::move(change)] {
    TablePtr rows = stream();
    return rows ? change(std::move(rows)) : nullptr;
  };
}

std::shared_ptr<arrow::RecordBatchReader> as_reader(SchemaPtr schema, RowStream stream) {
  return std::make_shared<StreamReader>(std::move(schema), std::move(stream));
}

ColumnPtr repeated(const arrow::Scalar& value, int64_t count) {
  return std::make_shared<arrow::ChunkedArray>(must(arrow::MakeArrayFromScalar(value, count)));
}

}  // namespace keylake
