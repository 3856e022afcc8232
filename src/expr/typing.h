// The types that literals and names have, and which casts go without saying. The rules are those
// of Spark's ANSI mode. Each function throws Fault if the types do not fit.
#pragma once

#include "expr/node.h"

namespace keylake::expr {

Type type_named(const std::string& name);
NodePtr number_literal(const std::string& text, size_t at);

// CAST. That of a constant fails at once.
NodePtr cast(const NodePtr& value, const Type& to);
// For an argument of a function.
NodePtr implicit_cast(const NodePtr& value, const Type& to);
// For a value that is put in a column.
NodePtr assignment_cast(const NodePtr& value, const Type& to);

Type common_type(const Type& left, const Type& right);
// Casts them all to their common type, and returns it.
Type unify(Nodes& values);
// The decimal type that holds an integral or decimal value. A literal needs only its own digits.
Type narrowest_decimal(const Node& value);

}  // namespace keylake::expr
