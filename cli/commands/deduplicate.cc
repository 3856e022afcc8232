#include "reading.h"
#include "writing.h"

namespace keylake::cli {
namespace {

struct Deduplicating : Writing {
  std::optional<std::string> on;
  std::optional<std::string> keep_highest;
  bool dry_run = false;
  bool list = false;

  void run() const {
    if (!on) throw UsageError("deduplicate needs --on COLUMNS");
    const Deduplicate statement{split_names(on), keep_highest};
    if (list) return printer.print(open().duplicates(statement.on));
    dry_run ? report(open().dry_run(statement, write_options())) : write(open(), statement);
  }
};

}  // namespace

Command deduplicate_command() {
  const auto self = std::make_shared<Deduplicating>();
  return {"deduplicate",
          "Keep one of the rows that share some columns' values",
          "keylake deduplicate orders --on id --keep-highest updated_at",
          {self->arguments(),
           {{"--on", &self->on, "The columns, such as a,b"},
            {"--keep-highest", &self->keep_highest,
             "A column that chooses; otherwise that of the newest file stays"},
            {"--dry-run", &self->dry_run, "Only count the rows that would go"},
            {"--list", &self->list, "Only print the rows that share values"}}},
          [self] { self->run(); }};
}

}  // namespace keylake::cli
