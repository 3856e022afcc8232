#include "output/records.h"
#include "reading.h"

namespace keylake::cli {

Command files_command() {
  const auto self = std::make_shared<Reading>();
  return {"files",
          "List the data files, with their physical and live rows",
          "keylake files orders",
          {self->arguments(), {self->printer.argument()}},
          [self] {
            self->printer.print(Records(self->snapshot().files())
                                    .column("path", &FileDetails::path)
                                    .column("size_bytes", &FileDetails::size_bytes)
                                    .column("physical_rows", &FileDetails::physical_rows)
                                    .column("live_rows", &FileDetails::live_rows)
                                    .column("index_bytes", &FileDetails::index_bytes)
                                    .column("partition_values", &FileDetails::partition_values)
                                    .batch());
          }};
}

}  // namespace keylake::cli
