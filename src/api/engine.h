// The parts that serve one table in one process.
#pragma once

#include <memory>
#include <utility>

#include "commit/committer.h"
#include "maintain/upkeep.h"

namespace keylake {

struct Engine {
  Engine(std::shared_ptr<Store> store, std::shared_ptr<Runtime> runtime, size_t cache_bytes)
      : files(std::move(store), std::move(runtime), std::make_shared<Cache>(cache_bytes)) {}

  Files files;
  Log log{files};
  Committer committer{files, log};
  Upkeep upkeep{files, log, committer};
};

using EnginePtr = std::shared_ptr<Engine>;

}  // namespace keylake
