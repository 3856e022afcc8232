#include "log/replay.h"

#include "delta/features.h"

namespace keylake {

Replay::Path& Replay::slot_for(const std::string& path) {
  const auto [slot, is_new] = slots_.try_emplace(percent_decode(path), paths_.size());
  if (is_new) paths_.push_back({.path = path, .add = std::nullopt});
  return paths_[slot->second];
}

void Replay::apply(delta::Entry entry) {
  if (entry.protocol) protocol_ = std::move(entry.protocol);
  if (entry.metadata) metadata_ = std::move(entry.metadata);
  // A path that one entry both removes and adds has a new vector.
  for (const delta::FileAction& remove : entry.removes) slot_for(remove.file.path).add.reset();
  for (delta::FileAction& add : entry.adds) {
    Path& slot = slot_for(add.file.path);
    slot.add = std::move(add);
  }
}

DefinitionPtr Replay::definition() const {
  const DefinitionPtr& old = base_.definition;
  if (old && !protocol_ && !metadata_) return old;
  if (!old && (!protocol_ || !metadata_)) throw Corrupt("the log has no protocol or no metadata");
  const delta::Protocol& protocol = protocol_ ? *protocol_ : old->protocol();
  const delta::Metadata& metadata = metadata_ ? *metadata_ : old->metadata();
  delta::require_readable(protocol, metadata);
  return std::make_shared<const Definition>(protocol, metadata);
}

State Replay::finish(const Files& files) && {
  State state = base_;
  state.definition = definition();
  for (Path& slot : paths_) {
    const FileId id = file_id(slot.path);
    if (!slot.add) {
      state.files.erase(id);
      continue;
    }
    const LiveFile* known = state.files.find(id);
    const FilePtr file =
        known != nullptr && known->file->info.size == slot.add->file.size
            ? known->file
            : std::make_shared<const File>(files.describe(std::move(slot.add->file)));
    state.files.put(file, slot.add->vector ? files.mask_of(*file, *slot.add->vector) : Mask());
  }
  return state;
}

}  // namespace keylake
