// Named bytes under one root. Names are relative and use '/'. An object never changes once it
// is complete. A failure that may pass throws Unavailable. Threads can share a store.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/range_read.h"
#include "runtime/deadline.h"

namespace keylake {

// A new object being written. Destroying it before `finish` leaves nothing behind.
class Upload {
 public:
  virtual ~Upload() = default;
  virtual void append(std::string_view bytes) = 0;
  // After this the object is whole, and durable if the store is.
  virtual void finish() = 0;
};

// A place at the front of the writers' queue, given up on destruction.
class Turn {
 public:
  virtual ~Turn() = default;
};

class Store {
 public:
  virtual ~Store() = default;

  // The root, as messages name it.
  virtual const std::string& uri() const = 0;

  // The object, cut to `limit` bytes, or nothing if it is absent.
  virtual std::optional<std::string> get(const std::string& name, size_t limit) = 0;
  // Throws NotFound if the object is absent, and Corrupt if it is too short.
  virtual void read(const std::string& name, std::span<const RangeRead> ranges) = 0;
  // The last parts of the names directly under `folder`, in no order.
  virtual std::vector<std::string> list(const std::string& folder) = 0;

  // For a name that nobody else can choose.
  virtual std::unique_ptr<Upload> upload(const std::string& name) = 0;
  // Creates the object in one step unless it exists, and tells whether it did. False may be the
  // answer to a repeat of this same request. Throws OutcomeUnknown if the object may have been
  // created but is not known to be durable; after any other error it was not created.
  virtual bool create(const std::string& name, std::string_view bytes) = 0;
  // Makes durable the objects in `folder` that others have created.
  virtual void sync(const std::string& folder) = 0;
  // Tries to remove an object; one that stays is only litter.
  virtual void discard(const std::string& name) noexcept = 0;

  // Waits for other writers' attempts to end, so that fewer are wasted; null if the store keeps
  // no queue. The next in line waits `patience` for this turn, and then goes ahead without it.
  virtual std::unique_ptr<Turn> take_turn(Duration patience, const Deadline& deadline) = 0;

  std::optional<std::string> get_all(const std::string& name) { return get(name, SIZE_MAX); }
};

}  // namespace keylake
