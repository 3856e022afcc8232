#include "scheduler.h"

#include <semaphore.h>

#include <thread>
#include <utility>

namespace keylake::simulation {

struct Scheduler::Thread {
  Thread() { sem_init(&turn, 0, 0); }

  void resume() {
    running = this;
    sem_post(&turn);
  }

  void pause() {
    while (sem_wait(&turn) != 0) {
    }
  }

  sem_t turn{};
  Scheduler* scheduler = nullptr;
  std::function<void()> task;
};

void Scheduler::run(std::function<void()> first) {
  static Thread caller;
  outside_ = &caller;
  spawn(Time(), std::move(first));
  advance()->resume();
  caller.pause();
}

void Scheduler::spawn(Time delay, std::function<void()> task) {
  if (idle.empty()) std::thread(serve, std::ref(*idle.emplace_back(new Thread))).detach();
  Thread* const thread = idle.back();
  idle.pop_back();
  thread->scheduler = this;
  thread->task = std::move(task);
  agenda_.insert({now_ + delay, {thread, {}}});
}

void Scheduler::serve(Thread& thread) {
  while (true) {
    thread.pause();
    thread.task();
    thread.task = nullptr;
    Thread* const next = thread.scheduler->advance();
    idle.push_back(&thread);
    next->resume();
  }
}

void Scheduler::after(Time delay, std::function<void()> event) {
  agenda_.insert({now_ + delay, {nullptr, std::move(event)}});
}

void Scheduler::sleep(Time time) {
  Thread* const self = running;
  agenda_.insert({now_ + time, {self, {}}});
  Thread* const next = advance();
  if (next == self) return;
  next->resume();
  self->pause();
}

Scheduler::Thread* Scheduler::advance() {
  while (!agenda_.empty()) {
    const auto due = agenda_.extract(agenda_.begin());
    now_ = due.key();
    ++ticks_;
    if (due.mapped().thread != nullptr) return due.mapped().thread;
    due.mapped().event();
  }
  return outside_;
}

}  // namespace keylake::simulation
