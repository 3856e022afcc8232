// Giving a table a primary key, taking it away, and removing the duplicates that are in its way.
#pragma once

#include <unordered_set>

#include "ops/bound.h"
#include "ops/guard.h"
#include "read/duplicates.h"

namespace keylake::ops {

// No data is rewritten: a file that lacks an index of the key gets one beside it.
class SetKey final : public Operation {
 public:
  SetKey(const Files& files, Names columns, std::optional<std::string> sequence_by)
      : files_(files), columns_(std::move(columns)), sequence_by_(std::move(sequence_by)) {}

  Edit plan(const State& state) override;
  bool keeps_unique(const Names& /*columns*/) const override { return true; }
  bool proves_new_keys() const override { return true; }

 private:
  struct Work {
    Work(const Definition& table, const Files& files, const Key& key);

    Duplicates duplicates;
    Where nulls;
    std::unordered_set<FileId, FileId::Hash> indexed{};
  };

  void build_indexes(const FileSet& files, Work& work) const;

  const Files& files_;
  Names columns_;
  std::optional<std::string> sequence_by_;
  Bound<Work> work_;
};

// With the key go the sequence, the tombstones and the unique constraints, and so the fence.
class DropKey final : public Operation {
 public:
  Edit plan(const State& state) override;
};

// Of the rows that share a value, it keeps the highest in a column, and of those the last written.
class Deduplicate final : public Operation {
 public:
  Deduplicate(const Files& files, Names on, std::optional<std::string> keep_highest)
      : files_(files), on_(std::move(on)), keep_highest_(std::move(keep_highest)) {}

  Edit plan(const State& state) override;

 private:
  struct Work {
    Work(const Definition& table, const Deduplicate& owner);

    Duplicates duplicates;
    delta::Schema ranked_by;
  };

  const Files& files_;
  Names on_;
  std::optional<std::string> keep_highest_;
  Bound<Work> work_;
};

}  // namespace keylake::ops
