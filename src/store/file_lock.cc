#include "store/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "store/descriptor.h"

namespace keylake {
namespace {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""s;
using std::chrono_literals::operator""min;

// What a holder writes in the file, so that waiters can tell a busy queue from a stopped holder.
struct Note {
  uint64_t turn = 0;
  int64_t patience_nanos = 0;

  bool operator==(const Note&) const = default;
};

class FileLock final : public Turn {
 public:
  explicit FileLock(Descriptor file) : file_(std::move(file)) {}
  // Closing is not enough: a child forked meanwhile shares the lock.
  ~FileLock() override { flock(file_.number(), LOCK_UN); }

 private:
  Descriptor file_;
};

Note read_note(const Descriptor& file) {
  Note note;
  file.read_at(0, {reinterpret_cast<char*>(&note), sizeof note});
  return note;
}

bool is_unlinked(const Descriptor& file) {
  struct stat status{};
  return fstat(file.number(), &status) == 0 && status.st_nlink == 0;
}

enum class Wait : uint8_t { kLocked, kReplaced, kUnsupported };

Wait wait_for(const Descriptor& file, const std::string& path, Runtime& runtime,
              const Deadline& deadline) {
  Note seen;
  Duration seen_at = runtime.elapsed();
  while (flock(file.number(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) return Wait::kUnsupported;
    deadline.check();
    if (is_unlinked(file)) return Wait::kReplaced;
    if (const Note note = read_note(file); note != seen) {
      seen = note;
      seen_at = runtime.elapsed();
    }
    const Duration held = runtime.elapsed() - seen_at;
    if (held > std::clamp<Duration>(Duration(seen.patience_nanos), 1s, 10min)) {
      // The holder may be stopped. It keeps the old file, and the queue moves to a new one.
      return unlink(path.c_str()) == 0 ? Wait::kReplaced : Wait::kUnsupported;
    }
    runtime.sleep(200us + runtime.jitter(600us) + std::min<Duration>(held / 8, 20'000us));
  }
  return Wait::kLocked;
}

}  // namespace

std::unique_ptr<Turn> lock_file(const std::string& path, Duration patience, Runtime& runtime,
                                const Deadline& deadline) try {
  while (true) {
    std::optional<Descriptor> file = Descriptor::open(path, O_RDWR | O_CREAT);
    if (!file) return nullptr;
    const Wait result = wait_for(*file, path, runtime, deadline);
    if (result == Wait::kUnsupported) return nullptr;
    if (result == Wait::kReplaced) continue;
    const Note note{.turn = runtime.random(), .patience_nanos = patience.count()};
    file->write({reinterpret_cast<const char*>(&note), sizeof note});
    return std::make_unique<FileLock>(std::move(*file));
  }
} catch (const Unavailable&) {
  return nullptr;
}

}  // namespace keylake
