#include "data/value_bytes.h"

#include <arrow/array.h>
#include <arrow/table.h>

#include "base/bytes.h"

namespace keylake {

void append_value(const arrow::Array& values, int64_t index, std::string& out) {
  out += values.IsValid(index) ? '\1' : '\0';
  if (values.IsNull(index)) return;
  switch (values.type_id()) {
    case arrow::Type::BOOL:
      out += static_cast<const arrow::BooleanArray&>(values).Value(index) ? '\1' : '\0';
      return;
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return put_sized(out, static_cast<const arrow::BinaryArray&>(values).GetView(index));
    case arrow::Type::STRUCT:
      for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(values).fields()) {
        append_value(*field, index, out);
      }
      return;
    case arrow::Type::LIST:
    case arrow::Type::MAP: {
      const auto& lists = static_cast<const arrow::ListArray&>(values);
      put_varint(out, lists.value_length(index));
      for (int64_t item = lists.value_offset(index); item < lists.value_offset(index + 1); ++item) {
        append_value(*lists.values(), item, out);
      }
      return;
    }
    default:
      const int width = values.type()->byte_width();
      out.append(values.data()->GetValues<char>(1, (values.offset() + index) * width), width);
  }
}

std::vector<Digest> row_digests(const arrow::Table& rows) {
  std::vector<Digest> digests;
  std::string bytes;
  for (const auto& next : arrow::TableBatchReader(rows)) {
    const BatchPtr batch = must(next);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      bytes.clear();
      for (const ArrayPtr& column : batch->columns()) append_value(*column, row, bytes);
      digests.push_back(Digest::of(bytes));
    }
  }
  return digests;
}

}  // namespace keylake
