#include "api/place.h"

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "s3/s3_store.h"
#include "store/local_store.h"

namespace keylake {
namespace {

std::string local_root(std::string uri) {
  if (uri.starts_with("file://localhost/")) uri.erase(uri.find("localhost"), 9);
  if (uri.starts_with("file:///") || (uri.starts_with("file:/") && !uri.starts_with("file://"))) {
    uri = percent_decode(uri.substr(std::string_view("file:").size()));
  } else if (const size_t end = uri.find("://"); end != std::string::npos && uri.find('/') > end) {
    fail<Unsupported>(
        "keylake cannot reach {}:// locations; give a local path or s3://bucket/prefix",
        uri.substr(0, end));
  }
  if (uri.empty() || uri.find('\0') != std::string::npos) {
    throw InvalidArgument("a table's path cannot be empty or hold a zero byte");
  }
  std::error_code error;
  std::string root =
      std::filesystem::weakly_canonical(std::filesystem::absolute(uri, error), error);
  if (error) fail<InvalidArgument>("the path cannot be used: {}", error.message());
  while (root.size() > 1 && root.back() == '/') root.pop_back();
  return root;
}

}  // namespace

Place::Place(const std::string& uri, const OpenOptions& options)
    : options_(options),
      location_(s3::Location::parse(uri)),
      uri_(location_ ? location_->uri() : local_root(uri)) {
  if (options.cache_bytes < 0) throw InvalidArgument("the size of the cache is negative");
  // A disk allows the options of S3, so that one program can serve both kinds of place.
  s3::require_known(options.storage_options);
  if (location_) settings_ = s3::Settings::from(options.storage_options);
}

std::shared_ptr<Runtime> Place::runtime() const {
  return options_.host ? options_.host->runtime() : system_runtime();
}

std::shared_ptr<Store> Place::open() const {
  if (options_.host) return options_.host->store(uri_);
  return location_ ? s3::s3_store(*location_, *settings_, runtime())
                   : local_store(uri_, options_.durable, runtime());
}

std::string without_secrets(std::string uri) {
  std::ranges::replace(uri, '\0', '?');  // It would end the message.
  const size_t start = uri.find("://");
  if (start == std::string::npos) return uri;
  // A secret key may hold a slash, so what shows a password is the colon before it.
  const size_t mark = uri.find_first_of(":@/", start + 3);
  const size_t end = uri.rfind('@');
  if (mark == std::string::npos || uri[mark] == '/' || end == std::string::npos) return uri;
  return uri.substr(0, start + 3) + "***" + uri.substr(end);
}

}  // namespace keylake
