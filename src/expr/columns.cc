#include "expr/columns.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/chunked_array.h>

#include "base/bytes.h"
#include "data/cast.h"
#include "data/types.h"

namespace keylake::expr {
namespace {

template <class Stored, class Held>
Value read_fixed(const arrow::Array& values, int64_t index) {
  if (values.IsNull(index)) return {};
  const char* bytes = values.data()->GetValues<char>(1, 0);
  return static_cast<Held>(load<Stored>(bytes + (values.offset() + index) * sizeof(Stored)));
}

template <class Array, class Held>
Value read_view(const arrow::Array& values, int64_t index) {
  if (values.IsNull(index)) return {};
  return static_cast<Held>(static_cast<const Array&>(values).GetView(index));
}

template <class Builder, class Given>
arrow::Status append_as(arrow::ArrayBuilder& builder, Given value) {
  return static_cast<Builder&>(builder).Append(static_cast<typename Builder::value_type>(value));
}

arrow::Status append_value(Kind kind, arrow::ArrayBuilder& to, const Value& value) {
  switch (kind) {
    case Kind::kBoolean:
      return append_as<arrow::BooleanBuilder>(to, integer(value));
    case Kind::kByte:
      return append_as<arrow::Int8Builder>(to, integer(value));
    case Kind::kShort:
      return append_as<arrow::Int16Builder>(to, integer(value));
    case Kind::kInteger:
      return append_as<arrow::Int32Builder>(to, integer(value));
    case Kind::kLong:
      return append_as<arrow::Int64Builder>(to, integer(value));
    case Kind::kDate:
      return append_as<arrow::Date32Builder>(to, integer(value));
    case Kind::kTimestamp:
    case Kind::kTimestampNtz:
      return append_as<arrow::TimestampBuilder>(to, integer(value));
    case Kind::kFloat:
      return append_as<arrow::FloatBuilder>(to, real(value));
    case Kind::kDouble:
      return append_as<arrow::DoubleBuilder>(to, real(value));
    case Kind::kDecimal:
      return static_cast<arrow::Decimal128Builder&>(to).Append(arrow::Decimal128(
          static_cast<int64_t>(digits(value) >> 64), static_cast<uint64_t>(digits(value))));
    case Kind::kString:
    case Kind::kBinary:
      return static_cast<arrow::BinaryBuilder&>(to).Append(text(value));
    default:
      const auto& [array, index] = std::get<Nested>(value);
      return to.AppendArraySlice(*cast_exactly(array->Slice(index, 1), to.type())->data(), 0, 1);
  }
}

}  // namespace

ValueReader reader_for(const Type& type) {
  switch (type.kind) {
    case Kind::kVoid:
      return [](const arrow::Array&, int64_t) { return Value(); };
    case Kind::kBoolean:
      return read_view<arrow::BooleanArray, int64_t>;
    case Kind::kByte:
      return read_fixed<int8_t, int64_t>;
    case Kind::kShort:
      return read_fixed<int16_t, int64_t>;
    case Kind::kInteger:
    case Kind::kDate:
      return read_fixed<int32_t, int64_t>;
    case Kind::kLong:
    case Kind::kTimestamp:
    case Kind::kTimestampNtz:
      return read_fixed<int64_t, int64_t>;
    case Kind::kFloat:
      return read_fixed<float, double>;
    case Kind::kDouble:
      return read_fixed<double, double>;
    case Kind::kDecimal:
      return read_fixed<Int128, Int128>;
    case Kind::kString:
    case Kind::kBinary:
      return read_view<arrow::BinaryArray, std::string_view>;
    default:
      return [](const arrow::Array& values, int64_t index) {
        return values.IsNull(index) ? Value() : Nested{&values, index};
      };
  }
}

ColumnBuilder::ColumnBuilder(const Type& type)
    : kind_(type.kind), builder_(must(arrow::MakeBuilder(stored_type(type)))) {}

ColumnBuilder::~ColumnBuilder() = default;

void ColumnBuilder::append(const Value& value) {
  must(is_null(value) ? builder_->AppendNull() : append_value(kind_, *builder_, value));
}

ColumnPtr ColumnBuilder::finish() {
  return std::make_shared<arrow::ChunkedArray>(must(builder_->Finish()));
}

}  // namespace keylake::expr
