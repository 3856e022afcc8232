// NOT NULL, at any depth.
#pragma once

#include <cstdint>

#include "data/arrow.h"
#include "delta/schema.h"

namespace keylake {

// Throws ConstraintViolation if `values`, of the field's stored type, hold a null where the field
// allows none. The message numbers the rows from `first_row`.
void require_not_null(const delta::Field& field, const ArrayPtr& values, uint64_t first_row);

}  // namespace keylake
