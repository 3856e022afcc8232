// Reads a table's files: their rows, and which of them hold given keys. Drafts read like any
// other file. Damage throws Corrupt, naming the file. Threads can share this.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/cache.h"
#include "data/arrow.h"
#include "data/draft.h"
#include "data/key.h"
#include "runtime/runtime.h"
#include "state/file.h"
#include "state/mask.h"
#include "store/store.h"

namespace keylake {

class ParquetFooter;

class Files {
 public:
  Files(std::shared_ptr<Store> store, std::shared_ptr<Runtime> runtime,
        std::shared_ptr<Cache> cache)
      : store_(std::move(store)), runtime_(std::move(runtime)), cache_(std::move(cache)) {}

  const std::shared_ptr<Store>& store() const { return store_; }
  Runtime& runtime() const { return *runtime_; }

  // The file that an `add` action describes.
  File describe(delta::FileInfo info) const;
  Mask mask_of(const File& file, const delta::VectorDescriptor& vector) const;

  // The same rows, in pieces that are each small enough to read at once.
  Rows pieces(const FileRows& rows) const;
  // In stored types and in order of position. A column that the file lacks is null.
  TablePtr read(const FileRows& rows, const delta::Schema& columns) const;

  // Every pair of a probe and a row of the file, live or not, that has that key.
  std::vector<Match> find(const FilePtr& file, const Key& key, const SortedKeys& probes) const;
  // The keys of all the file's rows, from its columns.
  SortedKeysPtr keys(const FilePtr& file, const Key& key) const;

 private:
  std::shared_ptr<const ParquetFooter> footer(const File& file) const;
  ReadRanges reader(const File& file) const;
  TablePtr read_piece(const FileRows& piece, const delta::Schema& columns) const;

  std::shared_ptr<Store> store_;
  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<Cache> cache_;
};

}  // namespace keylake
