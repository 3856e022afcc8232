#include "service_access.h"

namespace keylake::cli {

Command health_command() {
  const auto self = std::make_shared<Asking>();
  return {"health", "Fail unless a service takes writes", "keylake health grpc://127.0.0.1:8815",
          self->arguments(), [self] {
            check_health(self->address, self->credentials());
            fmt::print("ok\n");
          }};
}

}  // namespace keylake::cli
