// Arithmetic and the functions of numbers. Overflow and division by zero are errors.
#include <cmath>

#include "expr/conversion.h"
#include "expr/decimal.h"
#include "expr/functions.h"

namespace keylake::expr {
namespace {

enum class Operator : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kQuotient,
  kRemainder,
  kModulo
};

template <class Number>
void require_divisor(Operator op, Number divisor) {
  if (op >= Operator::kDivide && divisor == 0) fault("division by zero");
}

Int128 on_integers(Operator op, Int128 left, Int128 right) {
  require_divisor(op, right);
  switch (op) {
    case Operator::kAdd:
      return left + right;
    case Operator::kSubtract:
      return left - right;
    case Operator::kMultiply:
      return left * right;
    case Operator::kRemainder:
      return left % right;
    case Operator::kModulo:
      return left % right < 0 ? (left % right + right) % right : left % right;
    default:
      return left / right;
  }
}

double on_reals(Operator op, double left, double right) {
  require_divisor(op, right);
  switch (op) {
    case Operator::kAdd:
      return left + right;
    case Operator::kSubtract:
      return left - right;
    case Operator::kMultiply:
      return left * right;
    case Operator::kDivide:
      return left / right;
    default:
      const double rest = std::fmod(left, right);
      return op == Operator::kModulo && rest < 0 ? std::fmod(rest + right, right) : rest;
  }
}

Value on_decimals(Operator op, Decimal left, Decimal right, const Type& type) {
  require_divisor(op, right.digits);
  switch (op) {
    case Operator::kAdd:
      return add(left, right, type);
    case Operator::kSubtract:
      return add(left, {-right.digits, right.scale}, type);
    case Operator::kMultiply:
      return multiply(left, right, type);
    case Operator::kDivide:
      return divide(left, right, type);
    case Operator::kQuotient:
      return fit_integer(whole_quotient(left, right), type);
    default:
      const Int128 rest = remainder(left, right, type);
      return op == Operator::kModulo && rest < 0 && right.digits > 0
                 ? add({rest, type.scale}, right, type)
                 : rest;
  }
}

Type decimal_result(Operator op, const Type& left, const Type& right) {
  const int scale = std::max(left.scale, right.scale);
  const int left_whole = left.precision - left.scale;
  const int right_whole = right.precision - right.scale;
  const int places = std::max(6, left.scale + right.precision + 1);
  switch (op) {
    case Operator::kAdd:
    case Operator::kSubtract:
      return decimal_type(std::max(left_whole, right_whole) + scale + 1, scale);
    case Operator::kMultiply:
      return decimal_type(left.precision + right.precision + 1, left.scale + right.scale);
    case Operator::kDivide:
      return decimal_type(left_whole + right.scale + places, places);
    case Operator::kQuotient:
      return {Kind::kLong};
    default:
      return decimal_type(std::min(left_whole, right_whole) + scale, scale);
  }
}

// A divisor is evaluated first, so a null one hides a fault in the dividend.
template <class Compute>
NodePtr operation(const Call& call, Operator op, const Type& type, const Compute& compute,
                  const Nodes& sides) {
  if (op < Operator::kDivide) return call.gives(type, compute, sides[0], sides[1]);
  const auto swapped = [compute](Row& row, const Value& right, const Value& left) {
    return compute(row, left, right);
  };
  return call.gives(type, swapped, sides[1], sides[0]);
}

NodePtr decimal_arithmetic(const Call& call, Operator op, const Type& common) {
  Nodes sides;
  for (const NodePtr& side : call.arguments) {
    sides.push_back(cast(side, side->type.kind == Kind::kVoid ? common : narrowest_decimal(*side)));
  }
  const Type type = decimal_result(op, sides[0]->type, sides[1]->type);
  const auto compute = [op, type, scales = std::pair(sides[0]->type.scale, sides[1]->type.scale)](
                           Row&, const Value& left, const Value& right) {
    return on_decimals(op, {digits(left), scales.first}, {digits(right), scales.second}, type);
  };
  return operation(call, op, type, compute, sides);
}

NodePtr arithmetic(Call& call, Operator op) {
  const NodePtr& left = call.arguments[0];
  const NodePtr& right = call.arguments[1];
  if (left->type.kind == Kind::kDate && is_integral(right->type) && op <= Operator::kSubtract) {
    return call_function(op == Operator::kAdd ? "date_add" : "date_sub", {left, right}, call.at);
  }
  Type type = common_type(left->type, right->type);
  if (type.kind == Kind::kDecimal) return decimal_arithmetic(call, op, type);
  if (type.kind == Kind::kVoid) type = {op == Operator::kQuotient ? Kind::kLong : Kind::kDouble};
  if (!is_numeric(type) || (op == Operator::kQuotient && is_floating(type))) {
    fault("{} cannot be used on a {} and a {}", call.name, left->type.name(), right->type.name());
  }
  const Nodes sides{cast(left, type), cast(right, type)};
  if (op == Operator::kDivide) type = {Kind::kDouble};
  if (op == Operator::kQuotient) type = {Kind::kLong};
  const auto compute = [op, type](Row&, const Value& a, const Value& b) -> Value {
    if (is_floating(type)) return fit_real(on_reals(op, real(a), real(b)), type);
    return fit_integer(on_integers(op, integer(a), integer(b)), type);
  };
  return operation(call, op, type, compute, {cast(sides[0], type), cast(sides[1], type)});
}

Function operating(Operator op) {
  return {2, 2, [op](Call& call) { return arithmetic(call, op); }};
}

NodePtr number_argument(const Call& call) {
  return is_numeric(call.arguments[0]->type) ? call.arguments[0] : call.as(0, Kind::kDouble);
}

// abs and negative.
NodePtr with_sign(Call& call) {
  const NodePtr number = number_argument(call);
  const auto compute = [type = number->type, always = call.name != "abs"](
                           Row&, const Value& value) -> Value {
    if (is_floating(type)) return always ? -real(value) : std::abs(real(value));
    Int128 whole = is_integral(type) ? integer(value) : digits(value);
    if (always || whole < 0) whole = -whole;
    return is_integral(type) ? Value(fit_integer(whole, type)) : whole;
  };
  return call.gives(number->type, compute, number);
}

// floor and ceil.
NodePtr to_whole(Call& call) {
  const NodePtr number = number_argument(call);
  const Type from = number->type;
  const bool up = call.name != "floor";
  if (is_integral(from)) return cast(number, {Kind::kLong});
  if (is_floating(from)) {
    const auto compute = [up](Row&, const Value& value) -> Value {
      const double whole = up ? std::ceil(real(value)) : std::floor(real(value));
      if (std::isnan(whole)) return int64_t{0};
      return whole >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(std::max(whole, -0x1p63));
    };
    return call.gives({Kind::kLong}, compute, number);
  }
  const auto compute = [up, one = power_of_ten(from.scale)](Row&, const Value& value) -> Value {
    const Int128 rest = digits(value) % one;
    return digits(value) / one + (up && rest > 0 ? 1 : 0) - (!up && rest < 0 ? 1 : 0);
  };
  return call.gives(from.scale == 0 ? from : decimal_type(from.precision - from.scale + 1, 0),
                    compute, number);
}

double round_real(double number, int places) {
  const auto rounded = parse_decimal(fmt::format("{}", number), places);
  return rounded ? std::strtod(fmt::format("{}e{}", *rounded, -places).c_str(), nullptr) : number;
}

NodePtr rounding(Call& call) {
  const NodePtr number = number_argument(call);
  const NodePtr given = call.arguments.size() > 1 ? call.as(1, Kind::kInteger)
                                                  : constant({Kind::kInteger}, int64_t{0}, call.at);
  if (!given->is_constant() || is_null(given->constant) ||
      std::abs(integer(given->constant)) >= kMaxDigits) {
    fault_at(given->at, "the number of places must be a constant between -37 and 37");
  }
  const auto places = static_cast<int>(integer(given->constant));
  Type type = number->type;
  if (type.kind == Kind::kDecimal) {
    const int scale = std::clamp(places, 0, type.scale);
    const int precision = std::max(type.precision - type.scale + 1 + scale, 1 - places);
    type = decimal_type(std::min(precision, kMaxDigits), scale);
  }
  const auto compute = [from = number->type, type, places](Row&, const Value& value) -> Value {
    if (is_floating(type)) return fit_real(round_real(real(value), places), type);
    const Decimal exact{is_integral(from) ? integer(value) : digits(value), from.scale};
    const int kept = std::min(places, from.scale);
    const Decimal rounded{rescale(exact, {Kind::kDecimal, kMaxDigits, kept}), kept};
    return is_integral(type)
               ? Value(fit_integer(rescale(rounded, decimal_type(kMaxDigits, 0)), type))
               : rescale(rounded, type);
  };
  return call.gives(type, compute, number);
}

NodePtr is_nan(Call& call) {
  const NodePtr test = call.gives(
      {Kind::kBoolean}, [](Row&, const Value& value) { return truth(std::isnan(real(value))); },
      call.as(0, Kind::kDouble));
  return call_function("coalesce", {test, call_function("false", {}, call.at)}, call.at);
}

NodePtr square_root(Call& call) {
  return call.gives(
      {Kind::kDouble}, [](Row&, const Value& value) { return std::sqrt(real(value)); },
      call.as(0, Kind::kDouble));
}

NodePtr power(Call& call) {
  return call.gives(
      {Kind::kDouble},
      [](Row&, const Value& base, const Value& exponent) {
        return std::pow(real(base), real(exponent));
      },
      call.as(0, Kind::kDouble), call.as(1, Kind::kDouble));
}

}  // namespace

Functions number_functions() {
  return {{"+", operating(Operator::kAdd)},
          {"-", operating(Operator::kSubtract)},
          {"*", operating(Operator::kMultiply)},
          {"/", operating(Operator::kDivide)},
          {"div", operating(Operator::kQuotient)},
          {"%", operating(Operator::kRemainder)},
          {"mod", operating(Operator::kRemainder)},
          {"pmod", operating(Operator::kModulo)},
          {"negative", {1, 1, with_sign}},
          {"positive", {1, 1, number_argument}},
          {"abs", {1, 1, with_sign}},
          {"floor", {1, 1, to_whole}},
          {"ceil", {1, 1, to_whole}},
          {"ceiling", {1, 1, to_whole}},
          {"round", {1, 2, rounding}},
          {"isnan", {1, 1, is_nan}},
          {"sqrt", {1, 1, square_root}},
          {"power", {2, 2, power}},
          {"pow", {2, 2, power}}};
}

}  // namespace keylake::expr
