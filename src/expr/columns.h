// Values from and to Arrow arrays of stored types.
#pragma once

#include <memory>

#include "data/arrow.h"
#include "expr/value.h"

namespace keylake::expr {

using ValueReader = Value (*)(const arrow::Array&, int64_t index);
ValueReader reader_for(const Type& type);

class ColumnBuilder {
 public:
  explicit ColumnBuilder(const Type& type);
  ~ColumnBuilder();

  void append(const Value& value);
  ColumnPtr finish();

 private:
  Kind kind_;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
};

}  // namespace keylake::expr
