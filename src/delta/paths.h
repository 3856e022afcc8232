// Where data files go, and how the log's paths name objects in the store.
#pragma once

#include <string>
#include <string_view>

#include "base/uuid.h"
#include "delta/actions.h"

namespace keylake::delta {

// Stands for a null in the name of a folder.
inline const std::string kNullPartition = "__HIVE_DEFAULT_PARTITION__";

// The log's path for a new data file: one folder for each of `partition_columns`, in order.
std::string new_data_path(const Names& partition_columns, const PartitionValues& values,
                          const Uuid& id);

// The name in the store for a path in the log. Throws Unsupported if it leaves the table's root.
std::string object_name(std::string_view path);

}  // namespace keylake::delta
