#include "writing.h"

namespace keylake::cli {
namespace {

struct Upserting : Loading {
  std::string on_duplicate;

  void run() const {
    const Table table = open();
    write(table, Upsert{.data = data_for(table),
                        .on_duplicate =
                            on_duplicate == "last" ? OnDuplicate::kLast : OnDuplicate::kError});
  }
};

}  // namespace

Command upsert_command() {
  const auto self = std::make_shared<Upserting>();
  return {"upsert",
          "Replace the row that has each key, or add it, in one commit",
          "keylake upsert orders corrections.jsonl",
          {self->arguments(),
           self->file_arguments(),
           {{"--on-duplicate",
             &self->on_duplicate,
             "For a key that the input repeats",
             {"error", "last"}}}},
          [self] { self->run(); }};
}

}  // namespace keylake::cli
