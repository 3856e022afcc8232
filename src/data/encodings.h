// How each column of a new Parquet file is encoded, judged from a sample of its values.
#pragma once

#include <memory>

#include "data/arrow.h"

namespace parquet {
class WriterProperties;
}

namespace keylake {

// `bytes` is the plain size of `rows`.
std::shared_ptr<parquet::WriterProperties> choose_encodings(const arrow::Table& rows,
                                                            uint64_t bytes);

}  // namespace keylake
