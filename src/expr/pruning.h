// What a file's partition values and statistics tell of a predicate, without reading the file.
#pragma once

#include <cstdint>

#include "expr/expression.h"
#include "state/file.h"

namespace keylake::expr {

enum class Verdict : uint8_t { kNoRow, kSomeRows, kEveryRow };

// `predicate` is bound to `columns`. In any doubt, the verdict is kSomeRows.
Verdict judge(const Expression& predicate, const delta::Schema& columns, const File& file);

}  // namespace keylake::expr
