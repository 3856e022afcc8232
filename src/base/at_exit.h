// Runs a function at the end of a scope, however it ends. The function must not throw.
#pragma once

#include <utility>

namespace keylake {

template <class Function>
class AtExit {
 public:
  explicit AtExit(Function function) : function_(std::move(function)) {}
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit() { function_(); }

 private:
  Function function_;
};

}  // namespace keylake
