// When a call must give up: at a time, or as soon as its caller says so.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "keylake/error.h"
#include "runtime/runtime.h"

namespace keylake {

class Deadline {
 public:
  // Never.
  Deadline() = default;

  Deadline(Runtime& runtime, std::optional<Duration> timeout, std::function<bool()> cancelled)
      : runtime_(&runtime), cancelled_(std::move(cancelled)) {
    if (timeout) end_ = runtime.elapsed() + *timeout;
  }

  // Throws Cancelled once the call must give up.
  void check() const {
    if (cancelled_ && cancelled_()) throw Cancelled("the write was cancelled; nothing changed");
    if (end_ && runtime_->elapsed() >= *end_) {
      throw Cancelled("the write ran out of time; nothing changed");
    }
  }

 private:
  Runtime* runtime_ = nullptr;
  std::optional<Duration> end_;
  std::function<bool()> cancelled_;
};

}  // namespace keylake
