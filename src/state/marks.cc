#include "state/marks.h"

#include <optional>

namespace keylake {
namespace {

std::optional<int64_t> number_in(const MarkValues* values, const std::string& application) {
  if (values == nullptr) return std::nullopt;
  const auto found = values->find(application);
  return found == values->end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

bool Marks::reached(const std::string& application, int64_t number) const {
  return number_in(bucket(bucket_of(application)), application) >= number;
}

MarkValues Marks::since(const Marks& earlier) const {
  MarkValues changed;
  for (size_t i = 0; buckets_ != earlier.buckets_ && i < kBuckets; ++i) {
    if (bucket(i) == nullptr || bucket(i) == earlier.bucket(i)) continue;
    for (const auto& [application, number] : *bucket(i)) {
      if (number_in(earlier.bucket(i), application) != number) changed.emplace(application, number);
    }
  }
  return changed;
}

Marks Marks::with(const MarkValues& values) const {
  if (values.empty()) return *this;
  std::map<size_t, MarkValues> changed;
  for (const auto& [application, number] : values)
    changed[bucket_of(application)][application] = number;
  Buckets buckets = buckets_ ? *buckets_ : Buckets();
  for (auto& [i, fresh] : changed) {
    if (buckets[i]) fresh.insert(buckets[i]->begin(), buckets[i]->end());
    buckets[i] = std::make_shared<const MarkValues>(std::move(fresh));
  }
  Marks next;
  next.buckets_ = std::make_shared<const Buckets>(std::move(buckets));
  return next;
}

}  // namespace keylake
