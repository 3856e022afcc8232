#include "ops/update.h"

#include "base/json_writer.h"

namespace keylake::ops {

Update::Work::Work(const Definition& table, const Update& update)
    : selection(
          rows_where(update.files_, table, update.where_, update.constants_, update.deadline_)) {
  if (!update.set_) return;
  derivation.emplace(update.files_, Layout::of(table), *update.set_,
                     expr::Scope{.target = table.schema(), .constants = update.constants_},
                     column_reader(update.files_, table.schema()), update.deadline_);
}

Edit Update::plan(const State& state) {
  Work& work = work_.to(state, *this);
  Edit edit{.hide = work.selection->select(state.files)};
  if (work.derivation) edit.show = work.derivation->of(edit.hide);

  delta::StatementInfo& statement = edit.statements.emplace_back(set_ ? "UPDATE" : "DELETE");
  (set_ ? statement.counts.updated : statement.counts.deleted) =
      static_cast<int64_t>(count_rows(edit.hide));
  if (where_) statement.parameters["predicate"] = recorded(*where_);
  if (set_) statement.parameters["columns"] = recorded(*set_);
  return edit;
}

std::string recorded(const expr::Formula& predicate) {
  constexpr size_t kMaxBytes = 16 << 10;
  const std::string& text = predicate.text();
  return text.size() <= kMaxBytes ? text : std::string(utf8_prefix(text, kMaxBytes)) + "...";
}

std::string recorded(const Assignments& assignments) {
  JsonWriter json;
  json.begin_array();
  for (const auto& [column, value] : assignments.values) json.string(column);
  return json.end_array().take();
}

}  // namespace keylake::ops
