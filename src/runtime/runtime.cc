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

  void spawn(std::function<void()> task) override {
    [[maybe_unused]] static const int registered = std::atexit(
        [] { static_cast<SystemRuntime&>(*system_runtime()).background_.get()->finish(); });
    background_.get()->add(std::move(task));
  }

 private:
  const size_t cores_ = usable_cores();
  PerProcess<std::unique_ptr<ThreadPool>> pool_{
      [this] { return std::make_unique<ThreadPool>(cores_ - 1); }};
  PerProcess<std::unique_ptr<ThreadPool>> waiters_{
      [] { return std::make_unique<ThreadPool>(kMaxWaiters); }};
  PerProcess<std::unique_ptr<Background>> background_{
      [this] { return std::make_unique<Background>(*this); }};
};

}  // namespace

std::shared_ptr<Runtime> system_runtime() {
  // Never destroyed: other threads may still be writing when the program exits.
  static const auto* const runtime = new std::shared_ptr<Runtime>(new SystemRuntime);
  return *runtime;
}

}  // namespace keylake
