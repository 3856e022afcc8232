#include "gil.h"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace keylake::python {
namespace {

std::atomic<int> calls_in_flight = 0;

// An exiting interpreter ends any other thread that asks for the lock by unwinding its stack,
// which aborts the process at the first destructor. Such a thread sleeps here instead.
template <class Acquire>
void acquire_or_sleep(const Acquire& acquire) try {
  acquire();
} catch (const abi::__forced_unwind&) {
  while (true) pause();
}

}  // namespace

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
