#include "writing.h"

namespace keylake::cli {

Command restore_command() {
  struct Restoring : Writing {
    std::optional<int64_t> version;
  };
  const auto self = std::make_shared<Restoring>();
  return {
      "restore",
      "Make a table as it was at a version, with its columns, marks and offsets",
      "keylake restore orders 41",
      {self->arguments(), {{"version", &self->version, "As history lists it"}}},
      [self] { self->report(self->open().restore(self->version.value(), self->write_options())); }};
}

}  // namespace keylake::cli
