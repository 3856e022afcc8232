#include "writing.h"

namespace keylake::cli {

Command resolve_command() {
  struct Resolving : Writing {
    std::string token;
  };
  const auto self = std::make_shared<Resolving>();
  return {"resolve",
          "Find out for good whether a write of unknown outcome committed; the status is 1 if not",
          "keylake resolve orders TOKEN",
          {{{"table", &self->uri, kTableHelp},
            {"token", &self->token, "As the write printed it"},
            self->printer.argument()}},
          [self] {
            std::optional<Receipt> receipt;
            try {
              receipt = self->open().resolve(self->token);
            } catch (const Error& error) {
              // Status 1 would say that the write did not commit.
              throw OutcomeUnknown(error.what(), self->token);
            }
            if (!receipt) throw std::runtime_error("the write did not commit, and now never can");
            self->report(*receipt);
          }};
}

}  // namespace keylake::cli
