// Writes that pair input rows with the table's by some columns, and then follow the first rule that
// fits each pair, each input row with no match, and each table row with none. Insert, upsert and
// the deletes that take data are all merges.
#pragma once

#include <memory>
#include <string>

#include "ops/sequencing.h"
#include "ops/update.h"

namespace keylake::ops {

struct Rule {
  enum class Action : uint8_t {
    kFail,    // Only for a match: the key is there already.
    kDelete,  // An input row with no match is left out.
    kTake,    // The input row becomes the table's, which keeps the columns that it lacks.
    kWrite,   // A row is derived by `assignments`.
  };

  Action action;
  std::optional<expr::Formula> condition{};
  Assignments assignments{};
  bool sees_target = true;  // Or else its expressions have only the input's columns in scope.
};

struct MergeRules {
  std::string operation;
  StringMap parameters{};  // For the history.
  std::vector<Rule> matched{};
  std::vector<Rule> unmatched{};
  std::vector<Rule> unmatched_by_source{};
  bool refuses_repeats = true;  // Or else the highest sequence wins, and then the last row.
  bool sequenced = false;       // See Sequencing.
  expr::Constants constants{};
};

class Merge final : public Operation {
 public:
  // Throws DuplicateKey for a repeat that the rules refuse.
  Merge(const Files& files, std::unique_ptr<Source> source, MergeRules rules, Deadline deadline);
  ~Merge() override;

  Edit plan(const State& state) override;
  bool keeps_unique(const Names& columns) const override;

 private:
  class Work;

  const Files& files_;
  std::unique_ptr<Source> source_;
  MergeRules rules_;
  Deadline deadline_;
  RowSet superseded_;
  Join join_;
  std::deque<Update> by_source_;
  Bound<Work> work_;
};

}  // namespace keylake::ops
