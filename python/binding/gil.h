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

// An exiting interpreter ends any other thread that asks for the lock by unwinding its stack, which
// C++ frames do not survive. Such a thread is put to sleep instead.
[[noreturn]] void sleep_until_exit();

// Python code may give up the lock and ask for it again, so it is called only through these.
nanobind::object call_python(nanobind::handle function,
                             std::initializer_list<nanobind::handle> arguments = {});
// Not valid at the end.
nanobind::object next_of(nanobind::handle iterator);

// Makes an exiting process wait up to two seconds for the calls that daemon threads are in, which
// would otherwise run on while Arrow's globals are destroyed.
void wait_for_calls_at_exit();

}  // namespace keylake::python
