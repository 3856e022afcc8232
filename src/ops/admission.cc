#include "ops/admission.h"

#include "keylake/error.h"

namespace keylake {

void require_same_table(const Definition& fitted_to, const Definition& now) {
  if (&fitted_to == &now) return;
  if (fitted_to.schema() != now.schema() || fitted_to.primary_key() != now.primary_key() ||
      fitted_to.partition_columns() != now.partition_columns()) {
    throw Conflict("the table's columns, key or partitioning changed during the write");
  }
}

}  // namespace keylake
