#include "data/partition.h"

#include <arrow/array.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/row/grouper.h>
#include <arrow/scalar.h>
#include <arrow/table.h>

#include "base/fail.h"
#include "data/scalar_text.h"
#include "data/tables.h"

namespace keylake {
namespace {

std::string partition_text(const arrow::Scalar& value, const std::string& column) {
  if (!value.is_valid) return "";
  const std::optional<std::string> text = scalar_text(value);
  if (!text || text->empty()) {
    fail<ConstraintViolation>(
        "partition column '{}' cannot hold {}", column,
        text ? "an empty string, which Delta reads as null" : "a year outside 1 to 9999");
  }
  return *text;
}

}  // namespace

std::vector<Partition> split_by_partition(const arrow::Table& rows, const Names& columns) {
  if (columns.empty()) return {{.values = {}, .rows = RowSet::range(0, rows.num_rows())}};
  std::vector<arrow::Datum> values;
  std::vector<arrow::TypeHolder> types;
  for (const std::string& name : columns) {
    values.emplace_back(one_array(*find_column(rows, name)));
    types.emplace_back(values.back().type());
  }
  const arrow::compute::ExecBatch batch(values, rows.num_rows());
  const auto grouper = must(arrow::compute::Grouper::Make(types));
  const arrow::Datum groups = must(grouper->Consume(arrow::compute::ExecSpan(batch)));

  std::vector<std::vector<Position>> members(grouper->num_groups());
  const auto* group_of = groups.array()->GetValues<uint32_t>(1);
  for (Position row = 0; row < rows.num_rows(); ++row) members[group_of[row]].push_back(row);

  std::vector<Partition> partitions;
  for (const std::vector<Position>& positions : members) {
    Partition& partition = partitions.emplace_back(delta::PartitionValues(), RowSet::of(positions));
    for (size_t i = 0; i < columns.size(); ++i) {
      partition.values[columns[i]] =
          partition_text(*must(values[i].make_array()->GetScalar(positions.front())), columns[i]);
    }
  }
  return partitions;
}

void require_partitionable(const arrow::Table& rows, const Names& columns) {
  split_by_partition(rows, columns);
}

std::shared_ptr<arrow::Scalar> parse_partition_value(const std::string& text, const TypePtr& type) {
  if (text.empty()) return arrow::MakeNullScalar(type);
  if (auto value = parse_scalar(text, type)) return value;
  fail<Corrupt>("the partition value '{}' is not a {}", text, type->ToString());
}

const std::string* find_partition_value(const delta::FileInfo& file, const std::string& column) {
  for (const auto& [name, value] : file.partition_values) {
    if (equal_ignoring_case(name, column)) return &value;
  }
  return nullptr;
}

}  // namespace keylake
