#include "output/records.h"
#include "writing.h"

namespace keylake::cli {

Command checkpoint_command() {
  const auto self = std::make_shared<Writing>();
  return {"checkpoint",
          "Write a checkpoint, and clean the log of what has expired",
          "keylake checkpoint orders",
          {self->arguments()},
          [self] {
            self->printer.print(Records(std::vector{self->open().checkpoint(self->write_options())})
                                    .column("version", std::identity())
                                    .batch());
          }};
}

}  // namespace keylake::cli
