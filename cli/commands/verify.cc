#include "keylake/keylake.h"
#include "output/printer.h"

namespace keylake::cli {

Command verify_command() {
  const auto uri = std::make_shared<std::string>();
  return {"verify",
          "Check the log, files, vectors, indexes and keys; the status is 1 if any is wrong",
          "keylake verify orders",
          {{{"table", uri.get(), kTableHelp}}},
          [uri] {
            Table::open(*uri).verify();
            print_text("no faults\n");
          }};
}

}  // namespace keylake::cli
