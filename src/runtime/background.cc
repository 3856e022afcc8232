#include "runtime/background.h"

#include <system_error>
#include <thread>

#include "runtime/deadline.h"

namespace keylake {

void Background::add(std::function<void()> task) {
  constexpr size_t kMaxWorkers = 32;
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  if (workers_ == kMaxWorkers || stopping_) return;
  try {
    std::thread([this] { work(); }).detach();
    ++workers_;
  } catch (const std::system_error&) {
    return;  // The system has no thread to spare, so the task waits for a later one.
  }
}

void Background::work() {
  const Deadline at_exit(runtime_, std::nullopt, [this] { return stopping_.load(); });
  const Deadline::Scope scope(at_exit);
  std::unique_lock lock(mutex_);
  while (!tasks_.empty() && !stopping_) {
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    try {
      task();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody is there to tell.
    }
    task = nullptr;
    lock.lock();
  }
  --workers_;
  ended_.notify_all();
}

void Background::wait() {
  std::unique_lock lock(mutex_);
  const Duration start = runtime_.elapsed();
  ended_.wait_for(lock, patience_, [&] { return workers_ == 0; });
  patience_ -= runtime_.elapsed() - start;
}

void Background::finish() {
  wait();
  std::unique_lock lock(mutex_);
  if (!stopping_.exchange(true))
    ended_.wait_for(lock, std::chrono::milliseconds(500), [&] { return workers_ == 0; });
}

}  // namespace keylake
