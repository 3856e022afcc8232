#include "data/ipc.h"

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "base/fail.h"

namespace keylake {
namespace {

void require_short(const arrow::ArrayData& array, int64_t most) {
  if (array.length > most) throw InvalidArgument("an array is longer than its bytes allow");
  for (const auto& child : array.child_data) require_short(*child, most);
  if (array.dictionary) require_short(*array.dictionary, most);
}

}  // namespace

std::string to_ipc(const SchemaPtr& schema, const std::vector<BatchPtr>& batches) {
  const auto sink = must(arrow::io::BufferOutputStream::Create(1024));
  const auto writer = must(arrow::ipc::MakeStreamWriter(sink, schema));
  for (const BatchPtr& batch : batches) must(writer->WriteRecordBatch(*batch));
  must(writer->Close());
  return must(sink->Finish())->ToString();
}

TablePtr from_ipc(std::string_view bytes) {
  // Sound rows are slices of their bytes. Only a decompression would allocate.
  static auto* const no_memory = new arrow::CappedMemoryPool(arrow::system_memory_pool(), 0);
  const auto check = [](const arrow::Status& status) {
    if (!status.ok()) throw InvalidArgument("the rows are malformed: " + status.message());
  };
  const std::shared_ptr<arrow::Buffer> aligned = must(arrow::AllocateBuffer(std::ssize(bytes)));
  bytes.copy(aligned->mutable_data_as<char>(), bytes.size());
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.memory_pool = no_memory;
  options.use_threads = false;
  const auto reader = arrow::ipc::RecordBatchStreamReader::Open(
      std::make_shared<arrow::io::BufferReader>(aligned), options);
  check(reader.status());
  const auto batches = (*reader)->ToRecordBatches();
  check(batches.status());
  const int64_t most = std::max(kMaxIpcRows, 8 * std::ssize(bytes));
  for (int64_t left = most; const BatchPtr& batch : *batches) {
    if (batch->num_rows() < 0 || batch->num_rows() > left)
      throw InvalidArgument("there are more rows than their bytes allow");
    left -= batch->num_rows();
    for (const auto& column : batch->column_data()) require_short(*column, most);
    check(batch->Validate());
    for (int i = 0; i < batch->num_columns(); ++i) {
      if (const auto status = batch->column(i)->ValidateFull(); !status.ok())
        fail<InvalidArgument>("column '{}' is malformed: {}", batch->column_name(i),
                              status.message());
    }
  }
  return must(arrow::Table::FromRecordBatches((*reader)->schema(), *batches));
}

}  // namespace keylake
