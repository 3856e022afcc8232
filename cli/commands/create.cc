#include <arrow/record_batch.h>

#include "reading.h"
#include "writing.h"

namespace keylake::cli {
namespace {

struct Creating : Loading {
  std::optional<std::string> key;
  std::optional<std::string> partition_by;
  std::vector<std::string> properties;
  bool no_deletion_vectors = false;

  void run() const {
    if (paths.empty()) throw UsageError("create needs --from FILE");
    CreateOptions design{.primary_key = split_names(key),
                         .partition_by = split_names(partition_by),
                         .deletion_vectors = !no_deletion_vectors};
    for (const std::string& property : properties) {
      const size_t equals = property.find('=');
      if (equals == std::string::npos) throw UsageError("a --property is NAME=VALUE");
      design.properties[property.substr(0, equals)] = property.substr(equals + 1);
    }
    const Stream rows = read_new_files(paths, input, design.primary_key);
    design.load.emplace(Insert{rows});
    const Table table =
        Table::create(uri, *rows->schema(), design, open_options(), write_options());
    report(table.creation().value());
  }
};

}  // namespace

Command create_command() {
  const auto self = std::make_shared<Creating>();
  return {"create",
          "Make a table from a file, inferring its columns; if the rows are refused, none is made",
          "keylake create orders --from orders.csv --key id",
          {self->arguments(),
           {{"--from", &self->paths, "A file of rows, or - for stdin; may be repeated"},
            {"--key", &self->key, "The primary key's columns, such as a,b"},
            {"--partition-by", &self->partition_by, "The partition columns"},
            {"--property", &self->properties, "A table property, as NAME=VALUE"},
            {"--no-deletion-vectors", &self->no_deletion_vectors,
             "Rewrite files to change rows, for readers that lack deletion vectors"}},
           self->input.arguments()},
          [self] { self->run(); }};
}

}  // namespace keylake::cli
