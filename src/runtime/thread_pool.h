// Threads that help callers with their loops. A caller never waits for a task that has not
// started, because it runs those itself: loops can nest, and a busy pool only makes them slower.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace keylake {

class ThreadPool {
 public:
  // Threads start as they are needed, up to `max_helpers`.
  explicit ThreadPool(size_t max_helpers) : max_helpers_(max_helpers) {}
  ~ThreadPool();

  // See Runtime::overlap.
  void run(size_t count, size_t width, const std::function<void(size_t)>& task);

 private:
  struct Loop;

  void recruit();
  void help();
  void work_on(Loop& loop, std::unique_lock<std::mutex>& lock);

  const size_t max_helpers_;
  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::vector<Loop*> open_loops_;  // Those with a task left to start, and room for a runner.
  std::vector<std::thread> helpers_;
  size_t idle_helpers_ = 0;  // Those that are starting or waking count too.
  bool stopping_ = false;
};

}  // namespace keylake
