#include "ops/create.h"

#include <algorithm>

#include "base/fail.h"
#include "base/json_writer.h"
#include "data/key.h"
#include "delta/features.h"

namespace keylake {
namespace {

void define_key(const Names& names, delta::Metadata& metadata) {
  if (names.empty()) return;
  const Names exact = Key(select_columns(metadata.schema, names)).names();
  for (delta::Field& field : metadata.schema) {
    if (std::ranges::find(exact, field.name) != exact.end()) field.nullable = false;
  }
  metadata.configuration[delta::kPrimaryKeyProperty] = JsonWriter().strings(exact).take();
}

void define_partitions(const Names& names, delta::Metadata& metadata) {
  for (const delta::Field& column : select_columns(metadata.schema, names)) {
    if (column.type.is_nested() || column.type.kind == delta::Kind::kBinary) {
      fail<InvalidArgument>("column '{}' is a {}, which cannot be a partition column", column.name,
                            column.type.name());
    }
    metadata.partition_columns.push_back(column.name);
  }
  if (names.size() == metadata.schema.size()) {
    throw InvalidArgument("a table needs a column that is not a partition column");
  }
}

void define_properties(const TableDesign& design, delta::Metadata& metadata) {
  for (const auto& [name, value] : design.properties) {
    if (to_lower(name).starts_with("keylake.") ||
        equal_ignoring_case(name, delta::kDeletionVectorsProperty)) {
      fail<InvalidArgument>("the property '{}' is set by the other options of create", name);
    }
    metadata.configuration[name] = value;
  }
  if (design.deletion_vectors) metadata.configuration[delta::kDeletionVectorsProperty] = "true";
}

std::string columns_text(const delta::Schema& schema) {
  std::string text;
  for (const delta::Field& field : schema) {
    text += fmt::format("{}{} {}{}", text.empty() ? "" : ", ", field.name, field.type.name(),
                        field.nullable ? "" : " not null");
  }
  return text;
}

}  // namespace

DefinitionPtr define_table(TableDesign design, Runtime& runtime) {
  delta::Metadata metadata;
  metadata.id = runtime.uuid().text();
  metadata.created_time = runtime.now_millis();
  metadata.schema = std::move(design.schema);
  define_properties(design, metadata);
  define_key(design.primary_key, metadata);
  define_partitions(design.partition_columns, metadata);
  const delta::Protocol protocol = delta::protocol_for(metadata);
  delta::require_writable(protocol, metadata);
  return std::make_shared<const Definition>(protocol, std::move(metadata));
}

void require_creatable(const State& state, const Definition& wanted, bool exist_ok) {
  if (!state.definition) return;
  if (!exist_ok)
    throw AlreadyExists("there is a table here already; open it, or allow it to exist");
  const Definition& found = state.table();
  const auto require_same = [](std::string_view part, const std::string& is,
                               const std::string& asked) {
    if (is != asked) fail<AlreadyExists>("the table here has {} ({}), not ({})", part, is, asked);
  };
  require_same("the key", quoted_list(found.primary_key()), quoted_list(wanted.primary_key()));
  require_same("the columns", columns_text(found.schema()), columns_text(wanted.schema()));
  require_same("the partition columns", quoted_list(found.partition_columns()),
               quoted_list(wanted.partition_columns()));
}

Edit Create::plan(const State& state) {
  require_creatable(state, *definition_, exist_ok_);
  if (state.definition) return load_ ? load_->plan(state) : Edit();
  Edit edit = load_ ? load_->plan({.definition = definition_, .files = {}}) : Edit();
  edit.definition = definition_;
  edit.statements.insert(edit.statements.begin(), {.operation = "CREATE TABLE"});
  return edit;
}

}  // namespace keylake
