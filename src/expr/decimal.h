// Decimal arithmetic as Spark does it: at most 38 digits, and halves round away from zero.
// A result that does not fit its type throws Fault.
#pragma once

#include <optional>

#include "expr/value.h"

namespace keylake::expr {

constexpr int kMaxDigits = 38;

struct Decimal {
  Int128 digits;
  int scale;
};

// Past 38 digits, it gives up places after the point, down to six.
Type decimal_type(int precision, int scale);
// The type that holds every value of an integral or decimal type.
Type as_decimal(const Type& type);

Int128 power_of_ten(int exponent);
// Rounded to `scale` places, which may be negative. Nothing if it takes more than 38 digits.
std::optional<Int128> parse_decimal(std::string_view text, int scale);

Int128 rescale(Decimal value, const Type& to);
Int128 add(Decimal left, Decimal right, const Type& to);
Int128 multiply(Decimal left, Decimal right, const Type& to);
// `right` is not zero. The whole quotient drops its fraction.
Int128 divide(Decimal left, Decimal right, const Type& to);
Int128 whole_quotient(Decimal left, Decimal right);
Int128 remainder(Decimal left, Decimal right, const Type& to);

}  // namespace keylake::expr
