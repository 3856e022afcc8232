// The dead positions of one file: a deletion vector, read only when it is needed.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "base/lazy.h"
#include "base/row_set.h"
#include "delta/actions.h"

namespace keylake {

class Mask {
 public:
  // No row is dead.
  Mask() = default;

  explicit Mask(RowSet dead, std::optional<delta::VectorDescriptor> stored = std::nullopt) {
    if (!dead.empty() || stored) {
      shared_ = std::make_shared<const Shared>(std::move(stored), std::move(dead));
    }
  }

  Mask(std::function<RowSet()> read, delta::VectorDescriptor stored)
      : shared_(std::make_shared<const Shared>(std::move(stored), std::move(read))) {}

  RowSet dead() const { return shared_ ? shared_->dead.get() : RowSet(); }

  uint64_t size() const {
    return shared_ && shared_->stored ? shared_->stored->cardinality : dead().size();
  }

  // How the log names this mask. Nothing if it is empty, or not yet in the log.
  std::optional<delta::VectorDescriptor> stored() const {
    return shared_ ? shared_->stored : std::nullopt;
  }

  bool operator==(const Mask& other) const {
    return shared_ == other.shared_ || (size() == other.size() && dead() == other.dead());
  }

 private:
  struct Shared {
    template <class Source>
    Shared(std::optional<delta::VectorDescriptor> descriptor, Source source)
        : stored(std::move(descriptor)), dead(std::move(source)) {}

    std::optional<delta::VectorDescriptor> stored;
    Lazy<RowSet> dead;
  };

  std::shared_ptr<const Shared> shared_;
};

}  // namespace keylake
