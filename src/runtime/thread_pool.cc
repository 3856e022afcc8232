#include "runtime/thread_pool.h"

#include <algorithm>
#include <exception>
#include <system_error>

namespace keylake {

struct ThreadPool::Loop {
  const std::function<void(size_t)>& task;
  size_t count;
  size_t next = 0;
  size_t running = 0;
  std::exception_ptr failure{};
  size_t failed_task = 0;
  std::condition_variable finished{};
};

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  work_arrived_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::run(size_t count, const std::function<void(size_t)>& task) {
  if (count == 0) return;
  if (count == 1) return task(0);
  Loop loop{.task = task, .count = count};
  std::unique_lock lock(mutex_);
  open_loops_.push_back(&loop);
  for (size_t wanted = 0; wanted < std::min(count - 1, max_helpers_); ++wanted) {
    if (wanted < idle_helpers_) {
      work_arrived_.notify_one();
    } else if (helpers_.size() < max_helpers_) {
      try {
        helpers_.emplace_back([this] { help(); });
      } catch (const std::system_error&) {
        break;  // The system has no thread to spare, so the caller does more itself.
      }
    }
  }
  work_on(loop, lock);
  loop.finished.wait(lock, [&] { return loop.running == 0; });
  if (loop.failure) std::rethrow_exception(loop.failure);
}

void ThreadPool::help() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_helpers_;
    work_arrived_.wait(lock, [&] { return stopping_ || !open_loops_.empty(); });
    --idle_helpers_;
    if (stopping_) return;
    work_on(*open_loops_.back(), lock);
  }
}

void ThreadPool::work_on(Loop& loop, std::unique_lock<std::mutex>& lock) {
  while (loop.next < loop.count) {
    const size_t number = loop.next++;
    if (loop.next == loop.count) std::erase(open_loops_, &loop);
    ++loop.running;
    lock.unlock();
    std::exception_ptr failure;
    try {
      loop.task(number);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    --loop.running;
    if (failure && (!loop.failure || number < loop.failed_task)) {
      loop.failure = failure;
      loop.failed_task = number;
      loop.next = loop.count;
      std::erase(open_loops_, &loop);
    }
  }
  if (loop.running == 0) loop.finished.notify_one();
}

}  // namespace keylake
