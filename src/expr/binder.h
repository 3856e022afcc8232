// Gives an expression's names their meanings, and its parts their types.
#pragma once

#include "expr/node.h"
#include "expr/scope.h"
#include "expr/syntax.h"

namespace keylake::expr {

// Throws Fault.
NodePtr bind(const Syntax& syntax, const Scope& scope);

}  // namespace keylake::expr
