// The idempotency marks of a table: Delta's `txn` actions, as a number for each application.
// They are kept in shared buckets, so that a table with many labels copies few of them to add one.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "base/hash.h"

namespace keylake {

using MarkValues = std::map<std::string, int64_t>;

class Marks {
 public:
  bool reached(const std::string& application, int64_t number) const;
  MarkValues all() const { return since(Marks()); }
  // Those whose numbers differ in `earlier`.
  MarkValues since(const Marks& earlier) const;

  Marks with(const MarkValues& values) const;

 private:
  static constexpr size_t kBuckets = 128;
  using Buckets = std::array<std::shared_ptr<const MarkValues>, kBuckets>;

  static size_t bucket_of(const std::string& application) {
    return hash_bytes(application) % kBuckets;
  }
  const MarkValues* bucket(size_t number) const {
    return buckets_ ? (*buckets_)[number].get() : nullptr;
  }

  std::shared_ptr<const Buckets> buckets_;
};

}  // namespace keylake
