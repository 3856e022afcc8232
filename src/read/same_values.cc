#include "read/same_values.h"

#include <unordered_map>

#include <arrow/array.h>
#include <arrow/table.h>

#include "read/scan.h"

namespace keylake {
namespace {

// Bytes that differ between any two different values of one stored type.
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

// The sum of the rows' digests, which does not depend on their order.
Digest digest_of(const RowStream& stream) {
  Digest sum;
  std::string bytes;
  while (const TablePtr rows = stream()) {
    for (const auto& next : arrow::TableBatchReader(*rows)) {
      const BatchPtr batch = must(next);
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        bytes.clear();
        for (const ArrayPtr& column : batch->columns()) append_value(*column, row, bytes);
        const Digest digest = Digest::of(bytes);
        sum = {.high = sum.high + digest.high, .low = sum.low + digest.low};
      }
    }
  }
  return sum;
}

Rows without(const Rows& rows, const Rows& others) {
  std::unordered_map<FileId, RowSet, FileId::Hash> excluded;
  for (const auto& [file, positions] : others) excluded[file->id] = positions;
  Rows rest;
  for (const auto& [file, positions] : rows) rest.push_back({file, positions - excluded[file->id]});
  return rest;
}

}  // namespace

bool same_values(const Files& files, const Rows& left, const Rows& right,
                 const delta::Schema& columns) {
  return count_rows(left) == count_rows(right) &&
         digest_of(stream_rows(files, without(left, right), columns)) ==
             digest_of(stream_rows(files, without(right, left), columns));
}

}  // namespace keylake
