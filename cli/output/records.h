// Turns a list of structs into rows that can be printed.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include "keylake/history.h"
#include "status.h"

namespace keylake::cli {

// The Arrow type of a C++ value, and how to add one to an array of that type.
template <class Value>
struct Cell {
  static Type type() { return arrow::CTypeTraits<Value>::type_singleton(); }
  static void append(arrow::ArrayBuilder& to, const Value& value) {
    ok(static_cast<typename arrow::CTypeTraits<Value>::BuilderType&>(to).Append(value));
  }
};

template <>
struct Cell<Timestamp> {
  static Type type() { return arrow::timestamp(arrow::TimeUnit::MILLI, "UTC"); }
  static void append(arrow::ArrayBuilder& to, Timestamp time) {
    ok(static_cast<arrow::TimestampBuilder&>(to).Append(time.time_since_epoch().count()));
  }
};

template <class Value>
struct Cell<std::optional<Value>> {
  static Type type() { return Cell<Value>::type(); }
  static void append(arrow::ArrayBuilder& to, const std::optional<Value>& value) {
    value ? Cell<Value>::append(to, *value) : ok(to.AppendNull());
  }
};

template <class Value>
struct Cell<std::map<std::string, Value>> {
  static Type type() { return arrow::map(arrow::utf8(), Cell<Value>::type()); }
  static void append(arrow::ArrayBuilder& to, const std::map<std::string, Value>& pairs) {
    auto& maps = static_cast<arrow::MapBuilder&>(to);
    ok(maps.Append());
    for (const auto& [name, value] : pairs) {
      Cell<std::string>::append(*maps.key_builder(), name);
      Cell<Value>::append(*maps.item_builder(), value);
    }
  }
};

template <class Record>
class Records {
 public:
  explicit Records(std::vector<Record> records) : records_(std::move(records)) {}

  // `value_of` is a member of Record, or a function of one.
  template <class ValueOf>
  Records& column(const std::string& name, const ValueOf& value_of) {
    using Column = Cell<std::decay_t<std::invoke_result_t<ValueOf, const Record&>>>;
    const auto builder = ok(arrow::MakeBuilder(Column::type()));
    for (const Record& record : records_) Column::append(*builder, std::invoke(value_of, record));
    fields_.push_back(arrow::field(name, Column::type()));
    columns_.push_back(ok(builder->Finish()));
    return *this;
  }

  Batch batch() const {
    return arrow::RecordBatch::Make(arrow::schema(fields_), static_cast<int64_t>(records_.size()),
                                    columns_);
  }

 private:
  std::vector<Record> records_;
  arrow::FieldVector fields_;
  arrow::ArrayVector columns_;
};

}  // namespace keylake::cli
