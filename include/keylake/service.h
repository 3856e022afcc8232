// An optional service that commits for many processes, so that their writes share log entries. It
// keeps no state but the tables, and writers that bypass it stay correct.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keylake/table.h"

namespace keylake {

struct Credentials {
  std::string token{};
  // In PEM: whom to trust at a grpc+tls:// address. By default, the system's authorities.
  std::string authorities{};
};

struct ConnectOptions {
  Credentials credentials{};
  // Where this process reaches the table, which it reads by itself. By default the service tells.
  std::optional<std::string> uri{};
  OpenOptions open{};
  // How long a write goes on trying while no address takes it.
  std::chrono::milliseconds patience{10'000};
};

// The table of this name under the service's root. Its writes go to the first of the addresses that
// answers; each is grpc://host:port or grpc+tls://host:port. gRPC does not survive a fork, so in a
// forked child they go straight to the store.
Table connect(const std::vector<std::string>& addresses, const std::string& table,
              const ConnectOptions& options = {});

// Throws Unavailable unless the service takes writes. It needs no token.
void check_health(const std::string& address, const Credentials& credentials = {});
// In Prometheus's text format.
std::string read_metrics(const std::string& address, const Credentials& credentials = {});

struct ServeOptions {
  // Any but a loopback address needs a token, and also a certificate unless it is `insecure`.
  std::string host = "127.0.0.1";
  int port = 0;  // 0 takes a free one.
  std::string token{};
  std::string certificate{};  // These two are in PEM.
  std::string private_key{};
  bool insecure = false;
  int64_t max_request_bytes = 16 << 20;
  int64_t max_queue = 2048;  // Of requests that have no answer yet.
  OpenOptions open{};
};

// Serves the tables under a root, on threads of its own, until it is destroyed.
class Server {
 public:
  explicit Server(const std::string& root, const ServeOptions& options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  std::string address() const;
  // Declines new requests, and waits for the answers to those in hand. Any that takes longer than
  // `limit` is cancelled.
  void drain(std::chrono::milliseconds limit);

 private:
  class Flight;
  std::unique_ptr<Flight> flight_;
};

}  // namespace keylake
