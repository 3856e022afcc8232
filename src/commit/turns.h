// How a writer shares the log with those in other processes, so that few attempts are wasted and
// no writer starves. Correctness never rests on it.
//
// A disk has a queue. A remote store has none, so a loser waits a random while, and one that has
// lost for long leaves a note, at which the others pause.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "store/lease.h"

namespace keylake {

class Turns {
 public:
  Turns(std::shared_ptr<Store> store, Runtime& runtime)
      : store_(std::move(store)), runtime_(runtime) {}

  // Waits until an attempt may begin.
  std::unique_ptr<Turn> take(const Deadline& deadline);
  // Looks for a note now and then. It can run beside the attempt, and binds only the next.
  void watch();

  void lost(Duration attempt_time);
  // The writes that were losing have their answers.
  void rest();
  bool is_losing() const { return losses_ > 0; }

 private:
  void give_way(const Deadline& deadline);
  void leave_note();

  const std::shared_ptr<Store> store_;
  Runtime& runtime_;
  int losses_ = 0;
  Duration losing_since_{};
  Duration attempt_time_{};
  std::optional<Duration> watched_at_;
  std::optional<int64_t> heeded_note_;
  std::unique_ptr<Provisional> own_note_;
  int64_t own_note_ends_ = 0;
};

}  // namespace keylake
