#include "input/keys.h"
#include "writing.h"

namespace keylake::cli {
namespace {

struct Deleting : Writing {
  KeyList keys;

  void run() const {
    if (keys.empty()) throw UsageError("delete needs --key or --keys-from");
    const Table table = open();
    write(table, DeleteKeys{keys.read(table)});
  }
};

}  // namespace

Command delete_command() {
  const auto self = std::make_shared<Deleting>();
  return {"delete",
          "Delete rows",
          "keylake delete orders --key 17 --key 18",
          {self->arguments(), self->keys.arguments("--key")},
          [self] { self->run(); }};
}

}  // namespace keylake::cli
