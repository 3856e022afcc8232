// Writes that pair input rows with the table's rows by key, and then follow one rule for a match
// and one for a miss: insert, upsert and delete by key.
#pragma once

#include <memory>
#include <string>

#include "read/join.h"
#include "state/change.h"

namespace keylake {

struct MergeRules {
  enum class OnMatch : uint8_t { kFail, kKeep, kReplace, kHide };
  enum class OnMiss : uint8_t { kSkip, kShow };
  enum class OnRepeat : uint8_t { kFail, kTakeLast };

  std::string operation;
  OnMatch on_match;
  OnMiss on_miss;
  OnRepeat on_repeat;
};

class Merge final : public Change {
 public:
  // `source` was fitted to `table`. Throws DuplicateKey for a repeat that the rules refuse.
  Merge(const Files& files, DefinitionPtr table, std::unique_ptr<Source> source, MergeRules rules,
        Deadline deadline);

  Edit plan(const State& state) override;

 private:
  DefinitionPtr table_;
  std::unique_ptr<Source> source_;
  MergeRules rules_;
  Deadline deadline_;
  Join join_;
  RowSet superseded_;
};

}  // namespace keylake
