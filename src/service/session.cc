#include "service/session.h"

#include <arrow/buffer.h>
#include <arrow/flight/server.h>

#include "service/frames.h"

namespace keylake::service {
namespace {

class Session {
 public:
  Session(Desk& desk, arrow::flight::FlightMessageWriter& writer) : desk_(desk), writer_(writer) {}

  ~Session() {
    std::unique_lock lock(mutex_);
    for (const auto& [number, cancel] : unanswered_) cancel.cancel();
    changed_.wait(lock, [&] { return unanswered_.empty() && !is_writing_; });
  }

  void take(const Frame& frame) {
    std::unique_lock lock(mutex_);
    // A client that takes no replies is read no further.
    constexpr size_t kMaxUnsentBytes = 1 << 20;
    changed_.wait(lock, [&] { return unsent_.size() < kMaxUnsentBytes; });
    if (frame.kind == Frame::Kind::kPing) return send({Frame::Kind::kPing}, lock);
    if (frame.kind == Frame::Kind::kCancel) {
      if (const auto found = unanswered_.find(frame.number); found != unanswered_.end())
        found->second.cancel();
      return;
    }
    const Cancel cancel;
    if (!unanswered_.emplace(frame.number, cancel).second)
      throw Corrupt("two messages have one number");
    lock.unlock();
    desk_.take(frame.bytes, cancel, [this, number = frame.number](const Reply& reply) {
      const std::string bytes = encode(reply);
      std::unique_lock relock(mutex_);
      unanswered_.erase(number);
      send({Frame::Kind::kMessage, number, bytes}, relock);
    });
  }

 private:
  // Whoever finds nobody writing writes for all.
  void send(const Frame& frame, std::unique_lock<std::mutex>& lock) {
    frame.append_to(unsent_);
    if (std::exchange(is_writing_, true)) return;
    while (!unsent_.empty()) {
      const auto frames = arrow::Buffer::FromString(std::exchange(unsent_, {}));
      lock.unlock();
      // If the exchange is broken, the reader finds that out too.
      [[maybe_unused]] const arrow::Status status = writer_.WriteMetadata(frames);
      lock.lock();
    }
    is_writing_ = false;
    changed_.notify_all();
  }

  Desk& desk_;
  arrow::flight::FlightMessageWriter& writer_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<uint64_t, Cancel> unanswered_;
  std::string unsent_;
  bool is_writing_ = false;
};

}  // namespace

void serve_session(Desk& desk, arrow::flight::FlightMessageReader& reader,
                   arrow::flight::FlightMessageWriter& writer) {
  Session session(desk, writer);
  session.take({Frame::Kind::kPing});
  for (auto chunk = reader.Next(); chunk.ok() && chunk->app_metadata; chunk = reader.Next()) {
    for (ByteReader in(static_cast<std::string_view>(*chunk->app_metadata)); !in.rest().empty();)
      session.take(Frame::read(in));
  }
}

}  // namespace keylake::service
