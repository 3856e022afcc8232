#include "checkers/model.h"

#include <algorithm>
#include <utility>

namespace keylake::simulation {
namespace {

struct Refusal {
  std::string error;
};

class Execution {
 public:
  Execution(const Call& call, bool is_sequenced, const std::vector<Model>& versions, Model& model)
      : call_(call),
        is_sequenced_(is_sequenced),
        versions_(versions),
        model_(model),
        table_(model.table),
        rows_(model.table.rows) {}

  void take(const Step& step) {
    using enum Step::Kind;
    const auto is_chosen = [&](const auto& row) {
      return row.first < kFirstColdId && row.second.p == step.argument;
    };
    switch (step.kind) {
      case kOverwrite:
      case kOverwriteWhere:
        erase([&](const auto& row) {
          return step.kind == kOverwrite || row.second.p == step.argument;
        });
        for (const auto& row : step.rows) add(row);
        break;
      case kMerge:
        erase([&](const auto& row) { return is_chosen(row) && !step.rows.contains(row.first); });
        [[fallthrough]];
      case kInsert:
      case kInsertOrIgnore:
      case kUpsert:
      case kUpsertValues:
      case kUpsertDeletes:
        for (const auto& [id, row] : step.rows)
          rows_.contains(id) ? match(step.kind, id, row) : miss(step.kind, id, row);
        break;
      case kDeleteKeys:
        erase([&](const auto& row) { return step.rows.contains(row.first); });
        break;
      case kDeleteWhere:
        erase(is_chosen);
        break;
      case kIncrement:
      case kShiftKeys:
        update(is_chosen, step.kind == kShiftKeys);
        break;
      case kDeduplicate:
        deduplicate();
        break;
      case kAddCheck:
        table_.avoided_id = step.argument;
        break;
      case kAddUnique:
        table_.has_unique_values = true;
        break;
      case kAddColumn:
        table_.has_extra_column = true;
        break;
      case kSetProperty:
        table_.properties.insert(step.argument);
        break;
      case kAdvance:
        advance(step.argument);
        break;
      case kRestore:
        restore(step.argument);
        break;
      default:
        if (step.seen && *step.seen != answer_to(step)) throw Refusal{"Conflict"};
    }
    if (!keeps_constraints()) throw Refusal{"ConstraintViolation"};
  }

  Counts counts;

 private:
  template <class Test>
  void erase(const Test& test) {
    counts.deleted += static_cast<int64_t>(std::erase_if(rows_, test));
  }

  void add(const Content::value_type& row) {
    rows_.insert(row);
    ++counts.inserted;
  }

  void match(Step::Kind kind, int64_t id, const Row& given) {
    using enum Step::Kind;
    Row& row = rows_.find(id)->second;
    if (kind == kInsert) throw Refusal{"ConstraintViolation"};
    if (kind == kInsertOrIgnore || (is_sequenced_ && given.n < row.n)) return;
    if (kind == kUpsertDeletes) {
      erase([&](const auto& each) { return each.first == id; });
      return bury(id, given.n);
    }
    row = kind == kUpsert ? given : Row{row.p, given.n + (kind == kMerge ? row.n : 0)};
    ++counts.updated;
  }

  void miss(Step::Kind kind, int64_t id, const Row& given) {
    if (kind == Step::Kind::kUpsertValues) throw Refusal{"ConstraintViolation"};
    if (table_.tombstones.contains(id) && given.n < table_.tombstones.at(id)) return;
    kind == Step::Kind::kUpsertDeletes ? bury(id, given.n) : add({id, given});
  }

  void bury(int64_t id, int64_t sequence) {
    if (is_sequenced_) table_.tombstones[id] = std::max(table_.tombstones[id], sequence);
  }

  template <class Test>
  void update(const Test& test, bool shifts) {
    for (const auto& each : std::exchange(rows_, {})) {
      const int64_t step = test(each) ? 1 : 0;
      counts.updated += step;
      rows_.insert(
          {each.first + (shifts ? step : 0), {each.second.p, each.second.n + (shifts ? 0 : step)}});
    }
  }

  void deduplicate() {
    std::map<int64_t, int64_t> highest;
    for (const auto& [id, row] : rows_) highest[row.n] = id;
    erase([&](const auto& row) { return highest.at(row.second.n) != row.first; });
  }

  // An offset that has come round again is not the one that was read.
  void advance(int64_t from) {
    if (table_.offset != from || model_.rewinds != version(call_.start_version).rewinds)
      throw Refusal{"Conflict"};
    table_.offset = from + 1;
  }

  void restore(int64_t number) {
    if (version(number).table.offset != table_.offset) ++model_.rewinds;
    table_ = version(number).table;
  }

  const Model& version(int64_t number) const {
    if (number >= std::ssize(versions_)) throw Refusal{"NotFound"};
    return versions_[number];
  }

  Content answer_to(const Step& read) const {
    if (read.kind == Step::Kind::kScanVersion) return version(read.argument).table.rows;
    Content answer;
    for (const auto& [id, row] : rows_) {
      if (read.kind == Step::Kind::kScan || read.rows.contains(id)) answer.insert({id, row});
      if (read.kind == Step::Kind::kCount && row.p == read.argument)
        answer.insert({kFirstColdId, {}});
    }
    return answer;
  }

  bool keeps_constraints() const {
    std::set<int64_t> values;
    return std::ranges::all_of(rows_, [&](const auto& row) {
      return rows_.count(row.first) == 1 && row.first != table_.avoided_id &&
             (!table_.has_unique_values || values.insert(row.second.n).second);
    });
  }

  const Call& call_;
  const bool is_sequenced_;
  const std::vector<Model>& versions_;
  Model& model_;
  Model::Table& table_;
  Content& rows_;
};

}  // namespace

Effect run(const Call& call, bool is_sequenced, const std::vector<Model>& versions,
           Model& model) try {
  const auto mark = call.txn ? model.table.marks.find(call.txn->first) : model.table.marks.end();
  if ((mark != model.table.marks.end() && call.txn && mark->second >= call.txn->second) ||
      (call.part && model.parts.contains(*call.part)))
    return {.replayed = true};
  Model next = model;
  Execution execution(call, is_sequenced, versions, next);
  for (const Step& step : call.steps) execution.take(step);
  if (call.txn) next.table.marks[call.txn->first] = call.txn->second;
  if (call.part) next.parts.insert(*call.part);
  model = std::move(next);
  return {.counts = execution.counts};
} catch (const Refusal& refusal) {
  return {.error = refusal.error};
}

}  // namespace keylake::simulation
