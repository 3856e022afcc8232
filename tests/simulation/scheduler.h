// Threads of which only one runs at a time, in an order that their sleeps decide. Time is virtual.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "history.h"

namespace keylake::simulation {

class Scheduler {
 public:
  // Returns when no thread or event is left.
  void run(std::function<void()> first);

  void spawn(Time delay, std::function<void()> task);
  // `event` must not sleep.
  void after(Time delay, std::function<void()> event);
  void sleep(Time time);

  Time now() const { return now_; }
  Moment moment() { return {++ticks_, now_}; }
  uint64_t ticks() const { return ticks_; }

 private:
  struct Thread;
  // One of the two.
  struct Due {
    Thread* thread;
    std::function<void()> event;
  };

  // The thread that is to run next, after the events before it. At the end, the caller of `run`.
  Thread* advance();
  static void serve(Thread& thread);

  static inline std::vector<Thread*> idle;  // They outlive a run, since making one is slow.
  static inline Thread* running = nullptr;

  std::multimap<Time, Due> agenda_;
  Time now_{};
  uint64_t ticks_ = 0;
  Thread* outside_ = nullptr;
};

}  // namespace keylake::simulation
