#include "data/tables.h"

#include <algorithm>
#include <cstring>

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <arrow/util/bit_util.h>

#include "base/text.h"
#include "index/sort.h"

namespace keylake {
namespace {

using Id = arrow::Type;

template <class Lists>
uint64_t list_bytes(const arrow::Array& values) {
  const auto& lists = static_cast<const Lists&>(values);
  const int64_t last = lists.length() - 1;
  const int64_t end = lists.value_offset(last) + lists.value_length(last);
  return plain_bytes(*lists.values()->Slice(lists.value_offset(0), end - lists.value_offset(0)));
}

template <class Strings>
uint64_t longest(const arrow::Array& values) {
  size_t length = 0;
  for (const auto text : static_cast<const Strings&>(values)) {
    length = std::max(length, text.value_or("").size());
  }
  return length;
}

// The most that one of these values can take.
uint64_t largest_value_bytes(const arrow::Array& values) {
  if (arrow::is_binary_like(values.type_id())) return longest<arrow::BinaryArray>(values);
  if (arrow::is_large_binary_like(values.type_id()))
    return longest<arrow::LargeBinaryArray>(values);
  if (arrow::is_binary_view_like(values.type_id())) return longest<arrow::BinaryViewArray>(values);
  return plain_bytes(values) / std::max<int64_t>(values.length(), 1);
}

uint64_t payload_bytes(const arrow::Array& values) {
  switch (values.type_id()) {
    case Id::STRING:
    case Id::BINARY:
      return static_cast<const arrow::BinaryArray&>(values).total_values_length();
    case Id::LARGE_STRING:
    case Id::LARGE_BINARY:
      return static_cast<const arrow::LargeBinaryArray&>(values).total_values_length();
    case Id::STRING_VIEW:
    case Id::BINARY_VIEW: {
      uint64_t bytes = 0;
      for (const auto text : static_cast<const arrow::BinaryViewArray&>(values)) {
        bytes += text.value_or("").size();
      }
      return bytes;
    }
    case Id::LIST:
    case Id::MAP:
      return list_bytes<arrow::ListArray>(values);
    case Id::LARGE_LIST:
      return list_bytes<arrow::LargeListArray>(values);
    case Id::FIXED_SIZE_LIST:
      return list_bytes<arrow::FixedSizeListArray>(values);
    case Id::STRUCT: {
      uint64_t bytes = 0;
      for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(values).fields()) {
        bytes += plain_bytes(*field);
      }
      return bytes;
    }
    case Id::EXTENSION:
      return plain_bytes(*static_cast<const arrow::ExtensionArray&>(values).storage());
    case Id::DICTIONARY:
      return values.length() *
             largest_value_bytes(*static_cast<const arrow::DictionaryArray&>(values).dictionary());
    case Id::RUN_END_ENCODED:
      return values.length() *
             largest_value_bytes(*static_cast<const arrow::RunEndEncodedArray&>(values).values());
    case Id::LIST_VIEW:
      return plain_bytes(*must(static_cast<const arrow::ListViewArray&>(values).Flatten()));
    case Id::LARGE_LIST_VIEW:
      return plain_bytes(*must(static_cast<const arrow::LargeListViewArray&>(values).Flatten()));
    default:
      return 0;
  }
}

uint64_t column_bytes(const arrow::ChunkedArray& values) {
  uint64_t bytes = 0;
  for (const ArrayPtr& chunk : values.chunks()) bytes += plain_bytes(*chunk);
  return bytes;
}

// Each stretch of consecutive indexes becomes a slice.
ColumnPtr take_slices(const ColumnPtr& values, std::span<const Position> indexes) {
  arrow::ArrayVector slices;
  for (size_t begin = 0, end = 1; begin < indexes.size(); begin = end++) {
    while (end < indexes.size() && indexes[end] == indexes[end - 1] + 1) ++end;
    const ColumnPtr slice = values->Slice(indexes[begin], static_cast<int64_t>(end - begin));
    slices.insert(slices.end(), slice->chunks().begin(), slice->chunks().end());
  }
  return std::make_shared<arrow::ChunkedArray>(std::move(slices), values->type());
}

template <class Transform>
TablePtr map_columns(const arrow::Table& rows, size_t count, const Transform& transform) {
  arrow::ChunkedArrayVector columns;
  for (const ColumnPtr& column : rows.columns()) columns.push_back(transform(column));
  return arrow::Table::Make(rows.schema(), std::move(columns), static_cast<int64_t>(count));
}

std::string describe_value(const arrow::Scalar& value) {
  constexpr size_t kMaxBytes = 200;
  if (!value.is_valid) return "null";
  if (value.type->id() == Id::BINARY) {
    return "x'" +
           to_hex(static_cast<const arrow::BinaryScalar&>(value).view().substr(0, kMaxBytes)) + "'";
  }
  const std::string whole = value.ToString();
  std::string text(utf8_prefix(whole, kMaxBytes));
  if (text.size() < whole.size()) text += "...";
  for (size_t zero = text.find('\0'); zero != std::string::npos; zero = text.find('\0')) {
    text.replace(zero, 1, "\\0");
  }
  return value.type->id() == Id::STRING ? "'" + text + "'" : text;
}

// With no branch on a row, which would often be mispredicted.
template <class Word>
void drop_words(Word* words, int64_t count, std::span<const Position> gaps) {
  std::vector<uint8_t> stays(count, 1);
  for (const Position gap : gaps) stays[gap] = 0;
  const Word* from = words;
  for (const uint8_t stay : stays) {
    *words = *from++;
    words += stay;
  }
}

void drop_texts(arrow::ArrayData& texts, std::span<const Position> gaps) {
  auto* offsets = texts.GetMutableValues<int32_t>(1);
  uint8_t* letters = texts.buffers[2]->mutable_data();
  for (size_t i = 0, kept = gaps.front(); i < gaps.size(); ++i) {
    const size_t begin = gaps[i] + 1;
    const size_t end = i + 1 < gaps.size() ? gaps[i + 1] : texts.length;
    const int32_t shift = offsets[begin] - offsets[kept];
    std::memmove(letters + offsets[kept], letters + offsets[begin], offsets[end] - offsets[begin]);
    for (size_t row = begin; row < end; ++row) offsets[++kept] = offsets[row + 1] - shift;
  }
}

ColumnPtr drop(const ColumnPtr& values, std::span<const Position> indexes) {
  if (indexes.empty()) return values;
  const std::shared_ptr<arrow::Buffer> bits = must(arrow::AllocateBitmap(values->length()));
  std::fill_n(bits->mutable_data(), bits->size(), 0xff);
  for (const Position index : indexes) arrow::bit_util::ClearBit(bits->mutable_data(), index);
  const auto kept = std::make_shared<arrow::BooleanArray>(values->length(), bits);
  return must(arrow::compute::Filter(values, kept)).chunked_array();
}

}  // namespace

uint64_t plain_bytes(const arrow::Array& values) {
  if (values.length() == 0) return 0;
  const int width = values.type()->byte_width();
  return values.length() * (width > 0 ? width : sizeof(int32_t)) + payload_bytes(values);
}

uint64_t plain_bytes(const arrow::RecordBatch& rows) {
  uint64_t bytes = 0;
  for (const ArrayPtr& column : rows.columns()) bytes += plain_bytes(*column);
  return bytes;
}

uint64_t plain_bytes(const arrow::Table& rows) {
  uint64_t bytes = 0;
  for (const ColumnPtr& column : rows.columns()) bytes += column_bytes(*column);
  return bytes;
}

ColumnPtr take(const ColumnPtr& values, std::span<const Position> indexes) {
  // Arrow's kernel joins the chunks first, which overflows their 32-bit offsets at 2 GiB.
  constexpr uint64_t kMaxJoinedBytes = uint64_t{1} << 30;
  if (indexes.size() <= 1 || column_bytes(*values) > kMaxJoinedBytes) {
    return take_slices(values, indexes);
  }
  const auto wrapped = std::make_shared<arrow::UInt32Array>(
      indexes.size(), arrow::Buffer::Wrap(indexes.data(), indexes.size()));
  return must(arrow::compute::Take(values, wrapped)).chunked_array();
}

TablePtr take(const TablePtr& rows, std::span<const Position> indexes) {
  return map_columns(*rows, indexes.size(),
                     [&](const ColumnPtr& column) { return take(column, indexes); });
}

ColumnPtr drop_in_place(const ColumnPtr& values, std::span<const Position> indexes) {
  if (indexes.empty() || values->num_chunks() != 1 || values->null_count() > 0)
    return drop(values, indexes);
  arrow::ArrayData& data = *values->chunk(0)->data();
  const int bits = arrow::is_primitive(*data.type) ? data.type->bit_width() : 0;
  if (bits == 64) {
    drop_words(data.GetMutableValues<uint64_t>(1), data.length, indexes);
  } else if (bits == 32) {
    drop_words(data.GetMutableValues<uint32_t>(1), data.length, indexes);
  } else if (arrow::is_binary_like(*data.type) && data.buffers[2] && data.buffers[2]->size() > 0) {
    drop_texts(data, indexes);
  } else {
    return drop(values, indexes);
  }
  return values->Slice(0, data.length - std::ssize(indexes));
}

ColumnPtr keep(const ColumnPtr& values, const RowSet& kept) {
  const auto count = static_cast<uint64_t>(values->length());
  if (kept.size() == count) return values;
  return kept.size() <= count / 2 ? take(values, kept.positions())
                                  : drop(values, (RowSet::range(0, count) - kept).positions());
}

TablePtr keep(const TablePtr& rows, const RowSet& kept) {
  return map_columns(*rows, kept.size(),
                     [&](const ColumnPtr& column) { return keep(column, kept); });
}

std::vector<Position> order_of(std::span<const Position> numbers) {
  const std::vector<uint64_t> words(numbers.begin(), numbers.end());
  std::vector<Position> order;
  order.reserve(words.size());
  for (const SortItem& item : sort_words(words)) order.push_back(item.index);
  return order;
}

TablePtr concatenate(const SchemaPtr& schema, const std::vector<TablePtr>& parts) {
  arrow::ChunkedArrayVector columns;
  for (int i = 0; i < schema->num_fields(); ++i) {
    arrow::ArrayVector chunks;
    for (const TablePtr& part : parts) {
      const arrow::ArrayVector& some = part->column(i)->chunks();
      chunks.insert(chunks.end(), some.begin(), some.end());
    }
    columns.push_back(
        std::make_shared<arrow::ChunkedArray>(std::move(chunks), schema->field(i)->type()));
  }
  int64_t count = 0;
  for (const TablePtr& part : parts) count += part->num_rows();
  return arrow::Table::Make(schema, std::move(columns), count);
}

TablePtr deep_copy(const arrow::Table& rows) {
  return map_columns(rows, rows.num_rows(), [](const ColumnPtr& column) {
    if (column->num_chunks() == 0) return column;
    return std::make_shared<arrow::ChunkedArray>(must(arrow::Concatenate(column->chunks())));
  });
}

ArrayPtr one_array(const arrow::ChunkedArray& values) {
  if (values.num_chunks() == 0) return must(arrow::MakeEmptyArray(values.type()));
  return values.num_chunks() == 1 ? values.chunk(0) : must(arrow::Concatenate(values.chunks()));
}

ColumnPtr find_column(const arrow::Table& rows, const std::string& name) {
  if (ColumnPtr exact = rows.GetColumnByName(name)) return exact;
  for (int i = 0; i < rows.num_columns(); ++i) {
    if (equal_ignoring_case(rows.field(i)->name(), name)) return rows.column(i);
  }
  return nullptr;
}

std::string describe_row(const arrow::Table& rows, int64_t row) {
  std::string text;
  for (int i = 0; i < rows.num_columns(); ++i) {
    text += (i == 0 ? "" : ", ") + rows.field(i)->name() + "=" +
            describe_value(*must(rows.column(i)->GetScalar(row)));
  }
  return text;
}

}  // namespace keylake
