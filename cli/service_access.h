// What the commands that run or reach a service have in common.
#pragma once

#include <fstream>
#include <sstream>

#include "command.h"
#include "environment.h"
#include "keylake/keylake.h"
#include "status.h"

namespace keylake::cli {

// Empty if there is no path.
inline std::string read_text(const std::optional<std::string>& path) {
  if (!path) return "";
  std::ostringstream text;
  if (!(text << std::ifstream(*path).rdbuf()))
    refuse("the file {} cannot be read, or is empty", *path);
  return text.str();
}

struct Token {
  std::optional<std::string> text;
  std::optional<std::string> file;

  Arguments arguments() {
    return {{"--token", &text, "By default KEYLAKE_TOKEN, which other users cannot see"},
            {"--token-file", &file, "A file that holds the token"}};
  }

  std::string read() const {
    if (text && file) throw UsageError("give --token or --token-file, not both");

    if (!file) return text.value_or(environment("KEYLAKE_TOKEN"));
    std::string token = read_text(file);
    token.erase(token.find_last_not_of("\r\n ") + 1);
    if (token.empty()) refuse("the file {} holds no token", *file);
    return token;
  }
};

struct Asking {
  std::string address;
  Token token;
  std::optional<std::string> authorities;

  std::vector<Arguments> arguments() {
    return {{{"address", &address, "grpc://host:port, or grpc+tls://host:port"},
             {"--tls-ca", &authorities, "A PEM file of the authorities to trust"}},
            token.arguments()};
  }

  Credentials credentials() const { return {token.read(), read_text(authorities)}; }
};

}  // namespace keylake::cli
