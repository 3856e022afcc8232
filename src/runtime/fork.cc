#include "runtime/fork.h"

#include <pthread.h>

namespace keylake {

uint64_t fork_generation() {
  static std::atomic<uint64_t> generation = 0;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace keylake
