#include "api/handle.h"

#include "api/prepare.h"
#include "delta/entry.h"

namespace keylake::detail {

Handle::Handle(const std::string& uri, const OpenOptions& options, std::shared_ptr<Owner> owner)
    : place_(uri, options),
      engine_([this] {
        auto engine =
            std::make_shared<Engine>(place_.open(), place_.runtime(), place_.options().cache_bytes);
        engine->committer.on_entry = [&upkeep = engine->upkeep,
                                      alive = std::weak_ptr<void>(engine)](int64_t version) {
          upkeep.notice(version, alive);
        };
        return engine;
      }),
      owner_(std::move(owner), [] { return nullptr; }) {}

Pin::Pin(std::shared_ptr<Handle> handle, const VersionPtr& version)
    : handle_(std::move(handle)), version_(version, [this, number = version->number] {
        return handle_->engine()->log.read_version(number);
      }) {}

Vantage Pin::vantage() const {
  const Version& version = *version_.get();
  return {.engine = handle_->engine(),
          .version = version.number,
          .state = version.state,
          .now = time_now(handle_->engine()->files)};
}

void sync_for(const Handle& target, const Handle& source) {
  if (!target.options().durable || source.options().durable ||
      source.engine()->files.store()->is_remote())
    return;
  Place(source.uri(), {}).open()->sync(delta::kLogFolder);
}

}  // namespace keylake::detail
