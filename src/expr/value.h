// One value of any type. The type itself is known from the expression that gave it.
#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <forward_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <arrow/type_fwd.h>

#include "delta/schema.h"

namespace keylake::expr {

using Int128 = __int128;
using delta::Kind;
using delta::Type;

// An array, a map or a struct, left where it is.
struct Nested {
  const arrow::Array* array;
  int64_t index;
};

// Booleans, all integers, dates (days) and timestamps (microseconds) are int64_t. Floats are
// doubles, a decimal is its unscaled digits, and strings and binary are views.
using Value = std::variant<std::monostate, int64_t, double, Int128, std::string_view, Nested>;

inline bool is_null(const Value& value) { return value.index() == 0; }
inline Value truth(bool holds) { return int64_t{holds ? 1 : 0}; }
inline int64_t integer(const Value& value) { return std::get<int64_t>(value); }
inline double real(const Value& value) { return std::get<double>(value); }
inline Int128 digits(const Value& value) { return std::get<Int128>(value); }
inline std::string_view text(const Value& value) { return std::get<std::string_view>(value); }
inline bool is_true(const Value& value) { return !is_null(value) && integer(value) != 0; }

// Of two scalars of one type that are not null. As in Spark, NaN equals itself and is above all
// other numbers.
inline std::weak_ordering compare(const Value& left, const Value& right) {
  if (const auto* number = std::get_if<int64_t>(&left)) return *number <=> integer(right);
  if (const auto* bytes = std::get_if<std::string_view>(&left)) return *bytes <=> text(right);
  if (const auto* unscaled = std::get_if<Int128>(&left)) return *unscaled <=> digits(right);
  const double a = real(left);
  const double b = real(right);
  if (a == b) return std::weak_ordering::equivalent;
  if (a < b) return std::weak_ordering::less;
  return a > b ? std::weak_ordering::greater
               : static_cast<int>(std::isnan(a)) <=> static_cast<int>(std::isnan(b));
}

// The row that an expression is being evaluated on.
struct Row {
  std::span<const arrow::Array* const> columns{};  // By slot.
  int64_t index = 0;
  std::forward_list<std::string> made{};
  std::vector<Value> subjects{};  // See `with_subject`.

  // A new text, which lasts as long as this row.
  Value keep(std::string bytes) { return std::string_view(made.emplace_front(std::move(bytes))); }
};

inline bool is_integral(const Type& type) {
  return type.kind >= Kind::kByte && type.kind <= Kind::kLong;
}
inline bool is_floating(const Type& type) {
  return type.kind == Kind::kFloat || type.kind == Kind::kDouble;
}
inline bool is_numeric(const Type& type) {
  return type.kind >= Kind::kByte && type.kind <= Kind::kDecimal;
}
inline bool is_timestamp(const Type& type) {
  return type.kind == Kind::kTimestamp || type.kind == Kind::kTimestampNtz;
}
inline bool is_datetime(const Type& type) { return type.kind == Kind::kDate || is_timestamp(type); }

}  // namespace keylake::expr
