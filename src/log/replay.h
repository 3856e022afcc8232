// Applies log entries to a state. Only their net effect is ever turned into files and masks.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/files.h"
#include "state/state.h"

namespace keylake {

class Replay {
 public:
  explicit Replay(State base) : base_(std::move(base)) {}

  // In the order of the log.
  void apply(delta::Entry entry);

  // Throws Unsupported if keylake cannot read the table as it then is.
  State finish(const Files& files) &&;

 private:
  // The last action on each path.
  class Paths {
   public:
    void apply(delta::FileActions actions);
    FileSet finish(FileSet set, const Files& files) &&;

   private:
    struct Path {
      std::string path;
      std::optional<delta::FileAction> add;                  // Nothing if it was last removed.
      std::shared_ptr<const delta::KeyHashes> key_hashes{};  // From its first add.
    };

    Path& slot_for(const std::string& path);

    std::vector<Path> paths_;  // In order of first mention.
    std::unordered_map<std::string, size_t> slots_;
  };

  DefinitionPtr definition() const;

  State base_;
  std::optional<delta::Protocol> protocol_;
  std::optional<delta::Metadata> metadata_;
  Paths data_;
  Paths tombstones_;
  MarkValues marks_;
  Domains::Values domains_;
};

}  // namespace keylake
