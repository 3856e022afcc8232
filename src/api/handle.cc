#include "api/handle.h"

#include <filesystem>

#include "api/prepare.h"
#include "base/fail.h"
#include "store/local_store.h"

namespace keylake::detail {
namespace {

// Absolute, so that the handle outlives a change of working directory.
std::string local_root(std::string uri) {
  if (uri.starts_with("file://localhost/")) uri.erase(uri.find("localhost"), 9);
  if (uri.starts_with("file:///") || (uri.starts_with("file:/") && !uri.starts_with("file://"))) {
    uri = percent_decode(uri.substr(std::string_view("file:").size()));
  } else if (const size_t end = uri.find("://"); end != std::string::npos && uri.find('/') > end) {
    fail<Unsupported>("keylake cannot reach {}:// locations; give a local path",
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

Handle::Handle(const std::string& uri, const OpenOptions& options)
    : uri_(local_root(uri)), engine_([root = uri_, durable = options.durable] {
        return std::make_shared<Engine>(local_store(root, durable, system_runtime()),
                                        system_runtime());
      }) {
  for (const auto& [name, value] : options.storage_options) {
    // Those of S3 are allowed, so that one program can serve both kinds of place.
    if (!to_lower(name).starts_with("aws_"))
      fail<InvalidArgument>("unknown storage option '{}'", name);
  }
}

Pin::Pin(std::shared_ptr<Handle> handle, const VersionPtr& version)
    : handle_(std::move(handle)), version_(version, [this, number = version->number] {
        return handle_->engine()->log.read_version(number);
      }) {}

View Pin::view() const {
  const Version& version = *version_.get();
  return {.engine = handle_->engine(),
          .version = version.number,
          .state = version.state,
          .now = time_now(handle_->engine()->files)};
}

}  // namespace keylake::detail
