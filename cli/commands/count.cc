#include "reading.h"

namespace keylake::cli {

Command count_command() {
  const auto self = std::make_shared<Reading>();
  return {"count",
          "Print the number of rows",
          "keylake count orders --version 3",
          {self->arguments()},
          [self] { print_text(fmt::format("{}\n", self->snapshot().count())); }};
}

}  // namespace keylake::cli
