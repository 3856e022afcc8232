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

Data::Data(const std::shared_ptr<arrow::Table>& table)
    : stream_(std::make_shared<arrow::TableBatchReader>(not_null(table))) {}

Data::Data(const std::shared_ptr<arrow::RecordBatch>& batch)
    : stream_(must(arrow::RecordBatchReader::Make({not_null(batch)}))) {}

}  // namespace keylake
