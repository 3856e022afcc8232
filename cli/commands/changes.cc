#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "following.h"
#include "reading.h"
#include "status.h"

namespace keylake::cli {
namespace {

// The feed, and then that of each later commit as it comes.
class Tail final : public Scan {
 public:
  Tail(Table table, int64_t first, const Following& following)
      : table_(std::move(table)), following_(following), last_(table_.version()) {
    scan_ = first == last_ + 1 ? table_.changes(last_, last_) : table_.changes(first, last_);
    schema_ = scan_->schema();
    if (first > last_) scan_ = nullptr;
  }

  Schema schema() const override { return schema_; }

  Batch next() override {
    while (true) {
      if (Batch batch = scan_ ? scan_->next() : nullptr) return batch;
      scan_ = nullptr;
      const int64_t newest = table_.version();
      if (newest < last_) refuse("{}: the table was deleted and made again", table_.uri());
      if (newest == last_) {
        following_.wait();
        continue;
      }
      scan_ = table_.changes(last_ + 1, newest);
      if (!scan_->schema()->Equals(*schema_))
        refuse("{}: the columns have changed; follow again with --from {}", table_.uri(),
               last_ + 1);
      last_ = newest;
    }
  }

 private:
  Table table_;
  const Following& following_;
  int64_t last_;
  std::unique_ptr<Scan> scan_;
  Schema schema_;
};

struct Feeding {
  std::string uri;
  std::optional<int64_t> first;
  std::optional<int64_t> last;
  Following following;
  Printer printer;

  void run() const {
    if (following.follow && last) throw UsageError("give --follow or --to, not both");
    const Table table = Table::open(uri);
    printer.print(as_arrow_stream(
        following.follow
            ? std::make_unique<Tail>(table, first.value_or(table.version() + 1), following)
            : table.changes(first.value_or(0), last)));
  }
};

}  // namespace

Command changes_command() {
  const auto self = std::make_shared<Feeding>();
  return {"changes",
          "Print the rows that commits inserted, updated and deleted",
          "keylake changes orders --follow --format jsonl",
          {{{"table", &self->uri, kTableHelp},
            {"--from", &self->first, "The first version: by default 0, or with --follow the next"},
            {"--to", &self->last, "The last version: by default the newest"},
            self->printer.argument()},
           self->following.arguments()},
          [self] { self->run(); }};
}

}  // namespace keylake::cli
