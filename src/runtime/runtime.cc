#include "runtime/runtime.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "keylake/error.h"
#include "runtime/background.h"
#include "runtime/fork.h"
#include "runtime/thread_pool.h"

namespace keylake {
namespace {

constexpr size_t kMaxWaiters = 256;

size_t usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

class SystemRuntime final : public Runtime {
 public:
  WallTime now() override {
    return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  }

  Duration elapsed() override { return std::chrono::steady_clock::now().time_since_epoch(); }

  // The kernel is asked each time, so no two forks or restored images share a sequence.
  uint64_t random() override {
    uint64_t word = 0;
    if (getentropy(&word, sizeof word) != 0) throw Unavailable("the system gave no random bytes");
    return word;
  }

  void sleep(Duration time) override { std::this_thread::sleep_for(time); }

  void wait(std::condition_variable& signal, std::unique_lock<std::mutex>& lock,
            Duration limit) override {
    signal.wait_for(lock, limit);
  }

  size_t cores() const override { return cores_; }

  void parallel(size_t count, const std::function<void(size_t)>& task) override {
    pool_.get()->run(count, cores_, task);
  }

  void overlap(size_t count, size_t width, const std::function<void(size_t)>& task) override {
    waiters_.get()->run(count, width, task);
  }

  void spawn(std::function<void()> task) override { background().add(std::move(task)); }

  Background& background() { return *background_.get(); }

 private:
  const size_t cores_ = usable_cores();
  PerProcess<std::unique_ptr<ThreadPool>> pool_{
      [this] { return std::make_unique<ThreadPool>(cores_ - 1); }};
  PerProcess<std::unique_ptr<ThreadPool>> waiters_{
      [] { return std::make_unique<ThreadPool>(kMaxWaiters); }};
  PerProcess<std::unique_ptr<Background>> background_{
      [this] { return std::make_unique<Background>(*this); }};
};

Background& system_background() {
  return static_cast<SystemRuntime&>(*system_runtime()).background();
}

// exit() destroys the main thread's own objects before any global, Arrow's among them, that a task
// may still be using. The handler is for a library that another thread has loaded.
[[maybe_unused]] const int kFinishesAtExit = [] {
  struct Finisher {
    ~Finisher() {
      if (gettid() == getpid()) system_background().finish();
    }
  };
  [[maybe_unused]] thread_local const Finisher finisher;
  return std::atexit([] { system_background().finish(); });
}();

}  // namespace

std::shared_ptr<Runtime> system_runtime() {
  // Never destroyed: other threads may still be writing when the program exits.
  static const auto* const runtime = new std::shared_ptr<Runtime>(new SystemRuntime);
  return *runtime;
}

void wait_for_background() { system_background().wait(); }

}  // namespace keylake
