#include "service_access.h"

namespace keylake::cli {

Command metrics_command() {
  const auto self = std::make_shared<Asking>();
  return {"metrics", "Print a service's metrics, in Prometheus's text format",
          "keylake metrics grpc://127.0.0.1:8815", self->arguments(),
          [self] { fmt::print("{}", read_metrics(self->address, self->credentials())); }};
}

}  // namespace keylake::cli
