// The statements that take no rows.
#include "api/preparation.h"
#include "base/json_writer.h"
#include "data/types.h"
#include "ops/alter.h"
#include "ops/keying.h"
#include "ops/set_domain.h"
#include "state/offset.h"

namespace keylake {
namespace {

OperationPtr alter(std::string operation, StringMap parameters,
                   std::function<void(delta::Metadata&)> change) {
  return std::make_unique<ops::Alter>(
      delta::StatementInfo{std::move(operation), std::move(parameters)}, std::move(change));
}

std::string json_list(const Names& names) { return JsonWriter().strings(names).take(); }

}  // namespace

std::optional<expr::Formula> formula_of(const std::optional<std::string>& text) {
  return text ? std::optional(expr::Formula(*text)) : std::nullopt;
}

Assignments assignments_of(const Values& values) {
  if (values.empty()) throw InvalidArgument("no column is given a value");
  Assignments assignments;
  for (const auto& [column, text] : values)
    assignments.values.emplace_back(column, expr::Formula(text));
  return assignments;
}

OperationPtr operation_for(const Delete& erase, const Preparation& with) {
  return std::make_unique<ops::Update>(with.files, expr::Formula(erase.where), std::nullopt,
                                       with.constants(erase.params), with.deadline);
}

OperationPtr operation_for(const Update& update, const Preparation& with) {
  return std::make_unique<ops::Update>(with.files, formula_of(update.where),
                                       assignments_of(update.values), with.constants(update.params),
                                       with.deadline);
}

OperationPtr operation_for(const AddColumns& add, const Preparation& /*with*/) {
  if (!add.columns) throw InvalidArgument("the columns are a null pointer");
  const delta::Schema columns = to_delta_schema(*add.columns);
  return alter("ADD COLUMNS", {{"columns", json_list(delta::names_of(columns))}},
               [columns](delta::Metadata& metadata) { ops::add_columns(metadata, columns); });
}

OperationPtr operation_for(const AddUnique& add, const Preparation& /*with*/) {
  return alter("ADD UNIQUE", {{"columns", json_list(add.columns)}},
               [add](delta::Metadata& metadata) { ops::add_unique(metadata, add.columns); });
}

OperationPtr operation_for(const AddCheck& add, const Preparation& /*with*/) {
  return alter(
      "ADD CONSTRAINT", {{"name", add.name}, {"expr", ops::recorded(expr::Formula(add.predicate))}},
      [add](delta::Metadata& metadata) { ops::add_check(metadata, add.name, add.predicate); });
}

OperationPtr operation_for(const SetProperties& set, const Preparation& /*with*/) {
  JsonWriter json;
  json.begin_object();
  for (const auto& [name, value] : set.properties)
    value ? json.key(name).string(*value) : json.key(name).null();
  return alter("SET TBLPROPERTIES", {{"properties", json.end_object().take()}},
               [set](delta::Metadata& metadata) {
                 for (const auto& [name, value] : set.properties)
                   ops::set_property(metadata, name, value);
               });
}

OperationPtr operation_for(const ResetOffset& reset, const Preparation& /*with*/) {
  const auto update = [reset](const DomainValue& text) {
    return Offset{.epoch = Offset::parse(text).epoch + 1, .position = reset.position}.text();
  };
  return std::make_unique<ops::SetDomain>(
      Offset::domain_of(reset.stream), update,
      delta::StatementInfo{"RESET OFFSET", {{"stream", reset.stream}}});
}

OperationPtr operation_for(const SetPrimaryKey& set, const Preparation& with) {
  return std::make_unique<ops::SetKey>(with.files, set.columns, set.sequence_by);
}

OperationPtr operation_for(const DropPrimaryKey& /*drop*/, const Preparation& /*with*/) {
  return std::make_unique<ops::DropKey>();
}

OperationPtr operation_for(const Deduplicate& deduplicate, const Preparation& with) {
  return std::make_unique<ops::Deduplicate>(with.files, deduplicate.on, deduplicate.keep_highest);
}

}  // namespace keylake
