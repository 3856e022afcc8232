// Admits a bounded number of messages, and answers each on a thread of its own, since a write waits
// for its group. Threads can share it.
#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "keylake/service.h"
#include "service/metrics.h"
#include "service/tables.h"

namespace keylake::service {

class Desk {
 public:
  using Respond = std::function<void(const Reply&)>;

  Desk(const std::string& root, const ServeOptions& options);
  ~Desk();

  // `respond` is called once, perhaps before this returns.
  void take(std::string_view message, Cancel cancel, Respond respond);
  // See Server::drain.
  void drain(Duration limit);
  bool is_draining() const;
  std::string metrics() const;

 private:
  struct Job {
    std::string message;
    Cancel cancel;
    Respond respond;
  };
  struct Worker {
    std::optional<Job> job;
    std::condition_variable has_job;
    std::thread thread;
  };

  // Nothing if a worker has taken the job.
  std::optional<Reply> admit(std::string_view message, Cancel& cancel, Respond& respond);
  void work(Worker& worker);

  Tables tables_;
  const int64_t max_request_bytes_;
  const int64_t max_queue_;
  Metrics metrics_;

  mutable std::mutex mutex_;
  std::list<Worker> workers_;
  std::vector<Worker*> idle_;
  int64_t unanswered_ = 0;
  size_t queued_bytes_ = 0;
  std::condition_variable worker_rests_;
  bool is_draining_ = false;
  bool is_closed_ = false;
};

}  // namespace keylake::service
