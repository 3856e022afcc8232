#include "service/flight_link.h"

#include <condition_variable>
#include <deque>
#include <thread>

#include <arrow/buffer.h>

#include "base/at_exit.h"
#include "runtime/deadline.h"
#include "service/frames.h"

namespace keylake::service {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::seconds;

constexpr seconds kPingAfter(1);
constexpr seconds kDeadAfter(6);
// A cancelled write may take the service this long to learn what became of its claim.
constexpr seconds kCancelGrace(3);
constexpr seconds kReconnectEvery(1);

// Two threads of its own do all that can block, so that a caller can always give up.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  void start(const Endpoint& endpoint) {
    std::thread([self = shared_from_this(), endpoint] { self->run(endpoint); }).detach();
  }

  bool is_up() {
    const std::scoped_lock lock(mutex_);
    return is_greeted_ && !trouble_;
  }

  bool is_broken() {
    const std::scoped_lock lock(mutex_);
    return trouble_.has_value();
  }

  // Its threads must not be inside gRPC when the process exits.
  void close() {
    std::unique_lock lock(mutex_);
    break_off("it was closed");
    changed_.wait_for(lock, seconds(1), [&] { return has_ended_; });
  }

  Delivery send(const std::string& message) {
    Waiter waiter{message};
    std::unique_lock lock(mutex_);
    const uint64_t number = ++numbers_;
    waiters_.emplace(number, &waiter);
    unsent_.push_back(number);
    changed_.notify_all();
    const AtExit leaves([&] {
      if (!lock) lock.lock();
      waiters_.erase(number);
    });
    wait_for_reply(number, waiter, lock);
    if (!waiter.reply && is_refused_) throw InvalidArgument(trouble_.value_or(""));
    return {std::move(waiter.reply), waiter.was_sent,
            trouble_.value_or("it did not answer in time")};
  }

 private:
  struct Waiter {
    const std::string& message;
    bool was_sent = false;
    std::optional<std::string> reply{};
    std::condition_variable woken{};
  };

  void wait_for_reply(uint64_t number, Waiter& waiter, std::unique_lock<std::mutex>& lock) {
    const Clock::time_point start = Clock::now();
    std::optional<Clock::time_point> cancelled_at;
    while (!waiter.woken.wait_for(lock, Deadline::poll_among(waiters_.size()),
                                  [&] { return waiter.reply || trouble_; })) {
      lock.unlock();
      const bool is_late = Deadline::current().overdue() != nullptr;
      lock.lock();
      const Clock::time_point now = Clock::now();
      if (is_late && (!waiter.was_sent || now - cancelled_at.value_or(now) > kCancelGrace)) return;
      if (is_late && !cancelled_at) {
        cancelled_at = now;
        signal({Frame::Kind::kCancel, number});
        signal({Frame::Kind::kPing});
      }
      if (cancelled_at && heard_at_ < *cancelled_at && now - *cancelled_at > kPingAfter) return;
      const auto silence = now - std::max(start, heard_at_);
      if (silence > kDeadAfter) break_off("it is silent");
      if (silence > kPingAfter && !std::exchange(is_pinged_, true)) signal({Frame::Kind::kPing});
    }
  }

  // These two need the lock.
  void signal(const Frame& frame) {
    frame.append_to(signals_);
    changed_.notify_all();
  }

  void break_off(std::string trouble) {
    if (trouble_) return;
    trouble_ = std::move(trouble);
    if (reader_ != nullptr) reader_->Cancel();
    for (const auto& [number, waiter] : waiters_) waiter->woken.notify_one();
    changed_.notify_all();
  }

  void run(const Endpoint& endpoint) {
    arrow::Status status;
    try {
      const auto client = endpoint.open();
      auto exchange = client->DoExchange(endpoint.call,
                                         arrow::flight::FlightDescriptor::Command(kCommitCommand));
      status = exchange.ok() ? converse(*exchange) : exchange.status();
    } catch (const std::exception& error) {
      status = arrow::Status::IOError(error.what());
    }
    const std::scoped_lock lock(mutex_);
    is_refused_ = is_wrong_token(status);
    break_off(status.ok() ? "it closed the connection" : cause_of(status));
    has_ended_ = true;
    changed_.notify_all();
  }

  arrow::Status converse(arrow::flight::FlightClient::DoExchangeResult& exchange) {
    std::thread writer([&] { write_all(*exchange.writer); });
    arrow::Status status = read_all(*exchange.reader);
    {
      const std::scoped_lock lock(mutex_);
      is_refused_ = is_wrong_token(status);
      break_off(status.ok() ? "it closed the connection" : cause_of(status));
      reader_ = nullptr;
    }
    writer.join();
    return status & exchange.writer->Close();
  }

  arrow::Status read_all(arrow::flight::FlightStreamReader& reader) try {
    {
      const std::scoped_lock lock(mutex_);
      reader_ = &reader;
      if (trouble_) reader.Cancel();
    }
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const auto chunk, reader.Next());
      if (!chunk.app_metadata) return arrow::Status::OK();
      const std::scoped_lock lock(mutex_);
      heard_at_ = Clock::now();
      is_pinged_ = false;
      if (!std::exchange(is_greeted_, true)) changed_.notify_all();
      for (ByteReader in(static_cast<std::string_view>(*chunk.app_metadata)); !in.rest().empty();) {
        const Frame frame = Frame::read(in);
        const auto found = waiters_.find(frame.number);
        if (frame.kind != Frame::Kind::kMessage || found == waiters_.end()) continue;
        found->second->reply = frame.bytes;
        found->second->woken.notify_one();
      }
    }
  } catch (const Corrupt&) {
    return arrow::Status::IOError("it is no keylake service");
  }

  // Nothing is sent before the greeting, so a refused connection leaves no doubt.
  void write_all(arrow::flight::FlightStreamWriter& writer) {
    constexpr size_t kBatchBytes = 1 << 20;
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] {
        return trouble_ || (is_greeted_ && (!unsent_.empty() || !signals_.empty()));
      });
      if (trouble_) return;
      std::string frames = std::exchange(signals_, {});
      for (; !unsent_.empty() && frames.size() < kBatchBytes; unsent_.pop_front()) {
        const auto found = waiters_.find(unsent_.front());
        if (found == waiters_.end()) continue;
        Frame{Frame::Kind::kMessage, found->first, found->second->message}.append_to(frames);
        found->second->was_sent = true;
      }
      if (frames.empty()) continue;
      lock.unlock();
      const arrow::Status status =
          writer.WriteMetadata(arrow::Buffer::FromString(std::move(frames)));
      lock.lock();
      if (!status.ok()) return break_off(cause_of(status));
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<uint64_t, Waiter*> waiters_;
  uint64_t numbers_ = 0;
  std::deque<uint64_t> unsent_;
  std::string signals_;
  arrow::flight::FlightStreamReader* reader_ = nullptr;
  Clock::time_point heard_at_;
  bool is_pinged_ = false;
  bool is_greeted_ = false;
  bool is_refused_ = false;
  bool has_ended_ = false;
  std::optional<std::string> trouble_;  // Once it is set, the exchange is of no further use.
};

class FlightLink final : public Link {
 public:
  explicit FlightLink(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  ~FlightLink() override {
    if (exchange_) exchange_->close();
  }

  const std::string& address() const override { return endpoint_.address; }
  bool is_up() override { return exchange(kReconnectEvery)->is_up(); }

  Delivery send(const std::string& message) override {
    try {
      return exchange(seconds(0))->send(message);
    } catch (const InvalidArgument& error) {
      error.rethrow_in(address());
    }
  }

 private:
  // One that is broken is replaced, unless it is younger than `age`.
  std::shared_ptr<Exchange> exchange(Clock::duration age) {
    const std::scoped_lock lock(mutex_);
    if (!exchange_ || (exchange_->is_broken() && Clock::now() - started_at_ >= age)) {
      auto fresh = std::make_shared<Exchange>();
      fresh->start(endpoint_);
      exchange_ = std::move(fresh);
      started_at_ = Clock::now();
    }
    return exchange_;
  }

  const Endpoint endpoint_;
  std::mutex mutex_;
  std::shared_ptr<Exchange> exchange_;
  Clock::time_point started_at_;
};

}  // namespace

std::shared_ptr<Link> flight_link(Endpoint endpoint) {
  return std::make_shared<FlightLink>(std::move(endpoint));
}

}  // namespace keylake::service
