#include "expr/fixed_keys.h"

#include <arrow/table.h>

#include "data/types.h"
#include "expr/columns.h"
#include "expr/tuple_set.h"

namespace keylake::expr {
namespace {

using Form = Node::Form;

constexpr size_t kMaxCombinations = 1 << 18;

// A value for each of the key's columns, or null where it is left open.
using Choice = std::vector<Value>;

// A test can be true only for a row that agrees with one of these.
struct Choices {
  std::vector<Choice> all;
  bool suffice;
};

class Search {
 public:
  Search(const delta::Schema& columns, const delta::Schema& key) : columns_(columns), key_(key) {}

  Choices choices(const Node& test) const {
    if (test.form == Form::kAmong) return of_tuples(test.operands, test.tuples->tuples());
    if (test.form == Form::kAnd) return of_all(test.operands);
    if (test.form == Form::kOr) return of_any(test.operands);
    if (test.form != Form::kCompare || test.orders != kEqual || !test.operands[1]->is_constant())
      return open();
    if (is_null(test.operands[1]->constant)) return {.all = {}, .suffice = true};
    return of_tuples({test.operands[0]}, {{test.operands[1]->constant}});
  }

 private:
  Choices open() const { return {.all = {Choice(key_.size())}, .suffice = false}; }

  Choices of_tuples(const Nodes& operands, const std::vector<TupleSet::Tuple>& tuples) const {
    Choices choices{.all = std::vector(tuples.size(), Choice(key_.size())), .suffice = true};
    std::vector<bool> fixed(key_.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      const Node& operand = *operands[i];
      const delta::Field* part = operand.form == Form::kColumn
                                     ? delta::find_field(key_, columns_[operand.slot].name)
                                     : nullptr;
      // Compared in a wider type, the constant may be one that the column cannot hold.
      if (part == nullptr || part->type != operand.type || fixed[part - key_.data()]) {
        choices.suffice = false;
        continue;
      }
      fixed[part - key_.data()] = true;
      for (size_t row = 0; row < tuples.size(); ++row)
        choices.all[row][part - key_.data()] = tuples[row][i];
    }
    return std::ranges::count(fixed, true) == 0 ? open() : choices;
  }

  Choices of_any(const Nodes& terms) const {
    Choices any{.all = {}, .suffice = true};
    for (const NodePtr& term : terms) {
      Choices some = choices(*term);
      if (some.all.size() == 1 && std::ranges::all_of(some.all[0], is_null)) return open();
      any.suffice = any.suffice && some.suffice;
      std::ranges::move(some.all, std::back_inserter(any.all));
    }
    return any;
  }

  Choices of_all(const Nodes& terms) const {
    Choices all{.all = open().all, .suffice = true};
    for (const NodePtr& term : terms) {
      const Choices some = choices(*term);
      const bool too_many = all.all.size() > 1 && some.all.size() > 1 &&
                            all.all.size() * some.all.size() > kMaxCombinations;
      all.suffice = all.suffice && some.suffice && !too_many;
      if (too_many) continue;
      std::vector<Choice> combined;
      for (const Choice& left : all.all) {
        for (Choice right : some.all) {
          if (combine(left, right)) combined.push_back(std::move(right));
        }
      }
      all.all = std::move(combined);
    }
    return all;
  }

  // False if they contradict each other.
  static bool combine(const Choice& from, Choice& into) {
    for (size_t i = 0; i < from.size(); ++i) {
      if (is_null(into[i])) into[i] = from[i];
      if (!is_null(from[i]) && compare(from[i], into[i]) != 0) return false;
    }
    return true;
  }

  const delta::Schema& columns_;
  const delta::Schema& key_;
};

}  // namespace

std::optional<FixedKeys> fixed_keys(const Expression& predicate, const delta::Schema& columns,
                                    const delta::Schema& key) {
  const Choices choices = Search(columns, key).choices(predicate.root());
  arrow::ChunkedArrayVector values;
  for (size_t part = 0; part < key.size(); ++part) {
    ColumnBuilder builder(key[part].type);
    for (const Choice& choice : choices.all) {
      if (is_null(choice[part])) return std::nullopt;
      builder.append(choice[part]);
    }
    values.push_back(builder.finish());
  }
  return FixedKeys{arrow::Table::Make(stored_schema(key), std::move(values)), choices.suffice};
}

}  // namespace keylake::expr
