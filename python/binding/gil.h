// Running C++ without Python's global lock, safely even while the interpreter exits.
#pragma once

#include <nanobind/nanobind.h>

namespace keylake::python {

// Gives up the lock for a scope.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* thread_;
};

template <class Call>
auto without_gil(const Call& call) {
  const WithoutGil released;
  return call();
}

// Takes the lock back for a scope inside one that gave it up.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

// Makes an exiting process wait up to two seconds for the calls that daemon threads are in, which
// would otherwise run on while Arrow's globals are destroyed.
void wait_for_calls_at_exit();

}  // namespace keylake::python
