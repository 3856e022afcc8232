// The process's environment, which nothing here changes.
#pragma once

#include <cstdlib>
#include <string>

namespace keylake::cli {

// `otherwise` if it is unset or empty.
inline std::string environment(const char* name, const std::string& otherwise = "") {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace keylake::cli
