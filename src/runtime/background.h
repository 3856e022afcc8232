// Threads for work that no caller waits for. There are none while there is no work.
#pragma once

#include <atomic>
#include <deque>

#include "runtime/runtime.h"

namespace keylake {

class Background {
 public:
  explicit Background(Runtime& runtime) : runtime_(runtime) {}

  // See Runtime::spawn.
  void add(std::function<void()> task);
  // For a process that is about to exit. All calls together wait a second and a half at most.
  void wait();
  // The same, and then it stops the tasks.
  void finish();

 private:
  void work();

  Runtime& runtime_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::deque<std::function<void()>> tasks_;
  size_t workers_ = 0;
  Duration patience_ = std::chrono::milliseconds(1500);
};

}  // namespace keylake
