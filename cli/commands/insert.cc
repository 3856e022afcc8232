#include "writing.h"

namespace keylake::cli {

Command insert_command() {
  struct Inserting : Loading {
    std::string on_conflict;
  };
  const auto self = std::make_shared<Inserting>();
  return {"insert",
          "Add rows, in one commit",
          "keylake insert orders monday.csv tuesday.csv.gz",
          {self->arguments(),
           self->file_arguments(),
           {{"--on-conflict",
             &self->on_conflict,
             "For a key that the table has",
             {"error", "ignore"}}}},
          [self] {
            const Table table = self->open();
            self->write(table, Insert{self->data_for(table),
                                      self->on_conflict == "ignore" ? OnConflict::kIgnore
                                                                    : OnConflict::kError,
                                      self->merge_schema});
          }};
}

}  // namespace keylake::cli
