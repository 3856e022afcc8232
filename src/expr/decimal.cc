#include "expr/decimal.h"

#include <algorithm>

#include <arrow/util/decimal.h>

#include "base/text.h"
#include "expr/fault.h"

namespace keylake::expr {
namespace {

using Wide = arrow::BasicDecimal256;

Wide widen(Decimal value, int scale) {
  const arrow::BasicDecimal128 narrow(static_cast<int64_t>(value.digits >> 64),
                                      static_cast<uint64_t>(value.digits));
  return Wide(narrow).IncreaseScaleBy(scale - value.scale);
}

Wide widen(Decimal value) { return widen(value, value.scale); }

[[noreturn]] void overflow(const Type& type) {
  fault("the value does not fit in a {}", type.name());
}

Int128 narrow(Wide value, int scale, const Type& to) {
  if (scale - to.scale > 2 * kMaxDigits) return 0;
  value = scale > to.scale ? value.ReduceScaleBy(scale - to.scale, /*round=*/true)
                           : value.IncreaseScaleBy(to.scale - scale);
  if (!value.FitsInPrecision(to.precision)) overflow(to);
  const auto words = value.little_endian_array();
  return static_cast<Int128>(static_cast<unsigned __int128>(words[1]) << 64 | words[0]);
}

std::pair<Wide, Wide> long_division(const Wide& dividend, const Wide& divisor) {
  std::pair<Wide, Wide> result;
  dividend.Divide(divisor, &result.first, &result.second);
  return result;
}

}  // namespace

Type decimal_type(int precision, int scale) {
  if (precision > kMaxDigits)
    scale = std::max(kMaxDigits - (precision - scale), std::min(scale, 6));
  return {Kind::kDecimal, std::min(precision, kMaxDigits), scale};
}

Type as_decimal(const Type& type) {
  switch (type.kind) {
    case Kind::kByte:
      return decimal_type(3, 0);
    case Kind::kShort:
      return decimal_type(5, 0);
    case Kind::kInteger:
      return decimal_type(10, 0);
    case Kind::kLong:
      return decimal_type(20, 0);
    default:
      return type;
  }
}

Int128 power_of_ten(int exponent) {
  Int128 power = 1;
  for (; exponent > 0; --exponent) power *= 10;
  return power;
}

std::optional<Int128> parse_decimal(std::string_view text, int scale) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  std::optional<int> exponent = 0;
  if (const size_t e = text.find_first_of("eE"); e != std::string_view::npos) {
    exponent = parse_integer<int>(text.substr(e + (text.substr(e + 1).starts_with('+') ? 2 : 1)));
    text = text.substr(0, e);
  }
  std::string figures(text);
  const size_t point = std::min(figures.find('.'), figures.size());
  figures.erase(point, 1);
  if (!exponent || figures.empty() ||
      figures.find_first_not_of("0123456789") != std::string::npos) {
    return std::nullopt;
  }
  const size_t zeros = figures.find_first_not_of('0');
  if (zeros == std::string::npos) return 0;
  figures.erase(0, zeros);
  const int64_t kept =
      static_cast<int64_t>(point) - static_cast<int64_t>(zeros) + *exponent + scale;
  if (kept < 0) return 0;
  if (kept > kMaxDigits) return std::nullopt;
  figures.resize(kept + 1, '0');
  Int128 value = 0;
  for (int64_t i = 0; i < kept; ++i) value = value * 10 + (figures[i] - '0');
  if (figures.back() >= '5') ++value;
  return negative ? -value : value;
}

Int128 rescale(Decimal value, const Type& to) { return narrow(widen(value), value.scale, to); }

Int128 add(Decimal left, Decimal right, const Type& to) {
  const int scale = std::max(left.scale, right.scale);
  return narrow(widen(left, scale) + widen(right, scale), scale, to);
}

Int128 multiply(Decimal left, Decimal right, const Type& to) {
  return narrow(widen(left) * widen(right), left.scale + right.scale, to);
}

Int128 divide(Decimal left, Decimal right, const Type& to) {
  const int shift = to.scale + right.scale - left.scale;
  // A dividend of more than 76 digits, over at most 38, leaves more than 38.
  if (left.digits != 0 && shift > kMaxDigits &&
      (shift >= 2 * kMaxDigits || !widen(left).FitsInPrecision(2 * kMaxDigits - shift))) {
    overflow(to);
  }
  const Wide divisor = widen(right, right.scale + std::max(-shift, 0));
  auto [quotient, rest] = long_division(widen(left, left.scale + std::max(shift, 0)), divisor);
  if (Wide::Abs(rest + rest) >= Wide::Abs(divisor)) {
    quotient += Wide((left.digits < 0) == (right.digits < 0) ? 1 : -1);
  }
  return narrow(quotient, to.scale, to);
}

Int128 whole_quotient(Decimal left, Decimal right) {
  const int scale = std::max(left.scale, right.scale);
  return narrow(long_division(widen(left, scale), widen(right, scale)).first, 0,
                decimal_type(kMaxDigits, 0));
}

Int128 remainder(Decimal left, Decimal right, const Type& to) {
  const int scale = std::max(left.scale, right.scale);
  return narrow(long_division(widen(left, scale), widen(right, scale)).second, scale, to);
}

}  // namespace keylake::expr
