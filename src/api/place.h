// A folder on a disk or a prefix on S3, with what it takes to reach it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "keylake/table.h"
#include "s3/settings.h"
#include "store/store.h"

namespace keylake {

// All that is not deterministic.
class detail::Host {
 public:
  virtual ~Host() = default;
  virtual std::shared_ptr<Runtime> runtime() = 0;
  virtual std::shared_ptr<Store> store(const std::string& uri) = 0;
};

class Place {
 public:
  // Throws InvalidArgument or Unsupported. The environment is read now, and never again.
  Place(const std::string& uri, const OpenOptions& options);

  // In one form, which outlives a change of working directory.
  const std::string& uri() const { return uri_; }
  const OpenOptions& options() const { return options_; }
  std::shared_ptr<Runtime> runtime() const;
  std::shared_ptr<Store> open() const;

 private:
  OpenOptions options_;
  std::optional<s3::Location> location_;
  std::optional<s3::Settings> settings_;
  std::string uri_;
};

// As a message may show it: without a user and a password.
std::string without_secrets(std::string uri);

}  // namespace keylake
