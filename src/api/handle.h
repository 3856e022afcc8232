// What the public classes hold, and what they share in serving a call.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "api/engine.h"
#include "api/place.h"
#include "keylake/table.h"
#include "runtime/fork.h"

namespace keylake::detail {

// A table's place and options. Each process that uses it gets an engine of its own.
class Handle {
 public:
  Handle(const std::string& uri, const OpenOptions& options);

  const std::string& uri() const { return place_.uri(); }
  const OpenOptions& options() const { return place_.options(); }
  const EnginePtr& engine() const { return engine_.get(); }

 private:
  Place place_;
  PerProcess<EnginePtr> engine_;
};

// The state that one read runs on.
struct View {
  EnginePtr engine;
  int64_t version;
  State state;
  int64_t now;  // What now() means, in microseconds.
  // A transaction's. For each read, it is given a test of whether a state gives the same answer.
  std::function<void(std::function<bool(const State&)>)> on_read{};
};

// One version, which a forked child reads anew.
class Pin {
 public:
  Pin(std::shared_ptr<Handle> handle, const VersionPtr& version);

  const std::string& uri() const { return handle_->uri(); }
  View view() const;

 private:
  std::shared_ptr<Handle> handle_;
  PerProcess<VersionPtr> version_;
};

// Runs `call`, and names the table in any error.
template <class Call>
auto on_table(const std::string& uri, const Call& call) try {
  return call();
} catch (const Error& error) {
  error.rethrow_in(without_secrets(uri));
}

}  // namespace keylake::detail
