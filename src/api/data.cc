#include "keylake/data.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "data/arrow.h"

namespace keylake {
namespace {

template <class Pointer>
Pointer not_null(Pointer rows) {
  if (!rows) throw InvalidArgument("the data is a null pointer");
  return rows;
}

}  // namespace

Data::Data(std::shared_ptr<arrow::RecordBatchReader> stream)
    : stream_(not_null(std::move(stream))) {}

Data::Data(const TablePtr& table) : table_(not_null(table)) {}

Data::Data(const BatchPtr& batch)
    : table_(must(arrow::Table::FromRecordBatches({not_null(batch)}))) {}

SchemaPtr Data::schema() const { return table_ ? table_->schema() : stream_->schema(); }

std::shared_ptr<arrow::RecordBatchReader> Data::stream() const {
  return table_ ? std::make_shared<arrow::TableBatchReader>(table_) : stream_;
}

}  // namespace keylake
