#include "gil.h"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

namespace keylake::python {
namespace {

std::atomic<int> calls_in_flight = 0;

template <class Acquire>
auto acquire_or_sleep(const Acquire& acquire) try {
  return acquire();
} catch (const abi::__forced_unwind&) {
  sleep_until_exit();
}

nanobind::object checked(PyObject* result) {
  if (result == nullptr && PyErr_Occurred() != nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

}  // namespace

void sleep_until_exit() {
  while (true) pause();
}

nanobind::object call_python(nanobind::handle function,
                             std::initializer_list<nanobind::handle> arguments) {
  std::vector<PyObject*> pointers;
  for (const nanobind::handle argument : arguments) pointers.push_back(argument.ptr());
  return checked(acquire_or_sleep([&] {
    return PyObject_Vectorcall(function.ptr(), pointers.data(), pointers.size(), nullptr);
  }));
}

nanobind::object next_of(nanobind::handle iterator) {
  return checked(acquire_or_sleep([&] { return PyIter_Next(iterator.ptr()); }));
}

WithoutGil::WithoutGil() {
  ++calls_in_flight;
  thread_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  --calls_in_flight;
  acquire_or_sleep([&] { PyEval_RestoreThread(thread_); });
}

WithGil::WithGil() {
  acquire_or_sleep([&] { state_ = PyGILState_Ensure(); });
}

void wait_for_calls_at_exit() {
  pthread_atfork(nullptr, nullptr, [] { calls_in_flight = 0; });
  Py_AtExit([] {
    for (int waited_ms = 0; calls_in_flight > 0 && waited_ms < 2000; ++waited_ms) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
}

}  // namespace keylake::python
