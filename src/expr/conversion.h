// CAST of one value, with the meaning that it has in Spark's ANSI mode.
#pragma once

#include <functional>

#include "expr/value.h"

namespace keylake::expr {

// Is never given a null. Throws Fault for a value that the new type cannot hold.
using Conversion = std::function<Value(Row&, const Value&)>;

// Empty if no value of `from` can be cast.
Conversion conversion(const Type& from, const Type& to);

// Throws Fault unless the integral `type` holds the number.
int64_t fit_integer(Int128 number, const Type& type);
// Rounded, if `type` is float.
double fit_real(double number, const Type& type);

}  // namespace keylake::expr
