// Ctrl-C during a write. Python runs signal handlers only between its own instructions, so a
// long write has to ask.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "binding.h"

namespace keylake::python {

class Signals {
 public:
  // Runs write(options) without the lock. If a handler raises meanwhile, the write is cancelled,
  // and that exception is raised with a note of what became of the write.
  template <class Write>
  static auto during(WriteOptions options, const Write& write) {
    Signals signals;
    options.interrupted = [&signals] { return signals.poll(); };
    try {
      auto result = without_gil([&] { return write(options); });
      signals.raise_if_any("keylake: too late to cancel; the call succeeded");
      return result;
    } catch (const OutcomeUnknown&) {
      throw;  // Its token matters more than the signal.
    } catch (const Error&) {
      signals.raise_if_any("keylake: nothing was committed");
      throw;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool poll() {
    // Taking the lock can cost milliseconds, which a short write must not pay.
    if (Clock::now() - asked_ < std::chrono::milliseconds(50)) return false;
    asked_ = Clock::now();
    const WithGil held;
    if (PyErr_CheckSignals() != 0) raised_.emplace();
    return raised_.has_value();
  }

  void raise_if_any(const char* note) {
    if (!raised_ && PyErr_CheckSignals() != 0) raised_.emplace();
    if (!raised_) return;
    raised_->value().attr("add_note")(note);
    throw std::move(*raised_);
  }

  Clock::time_point asked_ = Clock::now();
  std::optional<nb::python_error> raised_;
};

}  // namespace keylake::python
