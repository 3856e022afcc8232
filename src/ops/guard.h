// The one place where keys and CHECK constraints are enforced, whatever the operation. They are
// judged on the state that a whole statement leaves, and on the definition that it then has.
#pragma once

#include <map>
#include <memory>

#include "read/where.h"
#include "state/change.h"

namespace keylake {

// A change to rows or to the definition, which does not itself look at constraints.
class Operation : public Change {
 public:
  // True only if it is certain not to repeat a key in a table that has each of these once.
  virtual bool keeps_unique(const Names& /*columns*/) const { return false; }
  // Whether it has itself made sure that no rows break a key which it adds.
  virtual bool proves_new_keys() const { return false; }
};

class Guard final : public Change {
 public:
  // `given` are the table's columns to which the operation's input has been fitted.
  Guard(const Files& files, std::unique_ptr<Operation> operation, Deadline deadline,
        delta::Schema given = {})
      : files_(files),
        operation_(std::move(operation)),
        deadline_(std::move(deadline)),
        given_(std::move(given)) {}

  // Throws ConstraintViolation. New rows face every constraint, and a new constraint every row.
  Edit plan(const State& state) override;

 private:
  // What is known of one file's values of one key.
  struct Rivals {
    std::vector<std::vector<Position>> repeats;  // Within the file.
    Join join;
  };

  struct Check {
    std::unique_ptr<Where> met;
    DefinitionPtr table;
  };

  void require_unique(const Key& key, const Rows& rows, FileSet live);
  Rivals& rivals_of(const FilePtr& file, const Key& key);
  void require_met(const std::string& name, const std::string& predicate, const Rows& rows,
                   const DefinitionPtr& table);

  const Files& files_;
  std::unique_ptr<Operation> operation_;
  Deadline deadline_;
  delta::Schema given_;
  std::map<std::pair<FileId, uint64_t>, Rivals> rivals_;
  std::map<std::string, Check> checks_;  // By predicate.
};

}  // namespace keylake
