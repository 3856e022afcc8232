#include <atomic>
#include <mutex>

#include "api/handle.h"
#include "api/prepare.h"
#include "keylake/table.h"
#include "ops/script.h"

namespace keylake {
namespace detail {

// A transaction's script so far, and the state that the script gives on the version it began from.
class Work {
 public:
  Work(View start, std::string uri, WriteOptions options, Deadline deadline)
      : uri_(std::move(uri)),
        options_(std::move(options)),
        view_(std::move(start)),
        table_id_(view_.state.table().metadata().id),
        is_replay_(is_replay(options_, view_.state)),
        deadline_(std::move(deadline)) {}

  const std::string& uri() const { return uri_; }

  bool replayed() const { return is_replay_; }

  View view() {
    const auto lock = lock_open();
    View view = view_;
    view.on_read = [this,
                    writes = writes_.load()](std::function<bool(const State&)> gives_the_same) {
      const auto relock = lock_open();
      if (writes != writes_) throw InvalidArgument("the transaction was written to during a read");
      script_->add(std::make_unique<ops::ReadCheck>(std::move(gives_the_same)));
    };
    return view;
  }

  void write(const Statement& statement, const WriteOptions& options) {
    const size_t writes = writes_;
    const View seen = view();
    try {
      const Deadline deadline = within(options);
      const Deadline::Scope scope(deadline);
      // Not under the lock: the input may be a scan of this transaction, and a signal handler may
      // end it. A replay's input is not read, so all that it can do, should its mark turn out not
      // to be reached, is conflict.
      std::unique_ptr<Change> change =
          is_replay_ || is_replay(options, seen.state)
              ? std::make_unique<ops::ReadCheck>([](const State&) { return false; })
              : prepare(statement, seen.engine->files, seen.state.definition, deadline, seen.now);
      change = with_mark(is_replay_ ? options_ : options, std::move(change));
      State next = seen.state.with(change->plan(seen.state));
      const auto lock = lock_open();
      if (writes != writes_) throw InvalidArgument("two writes to the transaction overlap");
      view_.state = std::move(next);
      script_->add(std::move(change));
      ++writes_;
    } catch (...) {
      end();
      throw;
    }
  }

  Receipt commit(const WriteOptions& options) {
    is_replay(options, {});  // To check its mark.
    const Deadline deadline = within(options);
    auto lock = lock_open();
    const auto change = with_mark(options_, with_mark(options, std::move(script_)));
    view_.state = {};
    lock.unlock();
    return receipt_for(view_.engine->committer.commit({*change, deadline, table_id_}));
  }

  void end() {
    if (generation_ != fork_generation()) return;
    const std::scoped_lock lock(mutex_);
    script_.reset();
    view_.state = {};
  }

  bool is_open() {
    if (generation_ != fork_generation()) return false;
    const std::scoped_lock lock(mutex_);
    return script_ != nullptr;
  }

 private:
  Runtime& runtime() const { return view_.engine->files.runtime(); }

  // A call's own limits bind it only while it runs, but the Change that it makes keeps its
  // deadline for the commit. So that deadline defers to whichever call is the latest.
  Deadline within(const WriteOptions& options) {
    const auto lock = lock_open();
    *call_deadline_ = deadline_for(options, runtime());
    return {runtime(), std::nullopt, [whole = deadline_, call = call_deadline_] {
              whole.check();
              call->check();
              return false;
            }};
  }

  std::unique_lock<std::mutex> lock_open() {
    if (generation_ != fork_generation()) {
      throw InvalidArgument("a transaction cannot be used in a forked child; begin another");
    }
    std::unique_lock lock(mutex_);
    if (!script_) throw InvalidArgument("the transaction has ended; begin another");
    return lock;
  }

  const std::string uri_;
  const WriteOptions options_;
  const uint64_t generation_ = fork_generation();
  std::mutex mutex_;
  View view_;
  const std::string table_id_;
  const bool is_replay_;
  const Deadline deadline_;
  const std::shared_ptr<Deadline> call_deadline_ = std::make_shared<Deadline>();
  std::unique_ptr<ops::Script> script_ =
      std::make_unique<ops::Script>();  // Null once it has ended.
  std::atomic<size_t> writes_ = 0;
};

}  // namespace detail

Transaction Table::transaction(std::optional<int64_t> version, const WriteOptions& options) const {
  const Deadline deadline = detail::on_table(
      uri(), [&] { return deadline_for(options, handle_->engine()->files.runtime()); });
  const Deadline::Scope scope(deadline);
  const Snapshot start = snapshot(version);
  return detail::on_table(uri(), [&] {
    return Transaction(std::make_shared<detail::Work>(start.view(), uri(), options, deadline));
  });
}

const std::string& Transaction::uri() const { return work_->uri(); }

detail::View Transaction::view() const { return work_->view(); }

void Transaction::write(const Statement& statement, const WriteOptions& options) {
  detail::on_table(uri(), [&] { work_->write(statement, options); });
}

Receipt Transaction::commit(const WriteOptions& options) {
  return detail::on_table(uri(), [&] { return work_->commit(options); });
}

void Transaction::rollback() { work_->end(); }

bool Transaction::is_open() const { return work_->is_open(); }

bool Transaction::is_replay() const { return work_->replayed(); }

}  // namespace keylake
