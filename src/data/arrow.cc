#include "data/arrow.h"

#include <arrow/compute/initialize.h>

namespace keylake {

void load_kernels() {
  static const arrow::Status loaded = arrow::compute::Initialize();
  must<Unsupported>(loaded);
}

}  // namespace keylake
