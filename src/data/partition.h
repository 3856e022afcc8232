// Rows to partitions, and partition values to and from the log's text.
#pragma once

#include <string>
#include <vector>

#include "base/row_set.h"
#include "data/arrow.h"
#include "delta/actions.h"

namespace keylake {

struct Partition {
  delta::PartitionValues values;
  RowSet rows;
};

// With no `columns`, one partition holds every row.
std::vector<Partition> split_by_partition(const arrow::Table& rows, const Names& columns);

// Throws ConstraintViolation for a value that the log cannot hold.
void require_partitionable(const arrow::Table& rows, const Names& columns);

// Null if the column is not one that the file is partitioned by.
const std::string* find_partition_value(const delta::FileInfo& file, const std::string& column);

// A null for the empty text. Throws Corrupt if the text is no value of the type.
std::shared_ptr<arrow::Scalar> parse_partition_value(const std::string& text, const TypePtr& type);

}  // namespace keylake
