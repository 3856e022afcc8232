#include "commit/seal.h"

#include <algorithm>
#include <array>
#include <optional>

#include "commit/pack.h"
#include "data/file_writer.h"
#include "delta/deletion_vector.h"
#include "delta/stats.h"
#include "read/scan.h"
#include "store/provisional.h"

namespace keylake {
namespace {

// The log repeats an inline vector when it replaces it, so only small ones go there.
constexpr size_t kMaxInlineBytes = 512;
// Some readers fetch a whole file of vectors once for each vector in it.
constexpr size_t kMaxVectorFileBytes = 1 << 20;

// Gives files with dead rows a form that the log can name: a stored vector, or a copy without them.
class Settlement {
 public:
  Settlement(const Files& files, const Layout& layout, bool use_vectors,
             const std::vector<Rewrite>& earlier, const Deadline& deadline)
      : files_(files),
        layout_(layout),
        use_vectors_(use_vectors),
        earlier_(earlier),
        deadline_(deadline) {}

  void settle(const std::vector<LiveFile>& changed) {
    for (const LiveFile& live : changed) {
      if (live.mask.size() == 0) {
        adds.push_back({.file = live.file, .mask = {}});
      } else if (use_vectors_) {
        adds.push_back({.file = live.file, .mask = store(live.mask.dead())});
      } else {
        rewrites.push_back({.file = live.file->id, .mask = live.mask, .copies = copies_of(live)});
        for (const FilePtr& copy : rewrites.back().copies)
          adds.push_back({.file = copy, .mask = {}});
      }
    }
    flush_vectors();
  }

  std::vector<LiveFile> adds;
  std::vector<Rewrite> rewrites;
  std::vector<std::shared_ptr<Provisional>> vector_files;

 private:
  Mask store(const RowSet& dead) {
    const std::string encoded = delta::encode_vector(dead);
    if (encoded.size() <= kMaxInlineBytes)
      return Mask(dead, delta::inline_vector(encoded, dead.size()));
    if (open_ && open_->bytes().size() + encoded.size() > kMaxVectorFileBytes) flush_vectors();
    if (!open_) open_.emplace(files_.runtime().uuid());
    return Mask(dead, open_->add(encoded, dead.size()));
  }

  void flush_vectors() {
    if (!open_) return;
    vector_files.push_back(std::make_shared<Provisional>(files_.store(), open_->name()));
    const auto upload = files_.store()->upload(open_->name());
    upload->append(open_->bytes());
    upload->finish();
    open_.reset();
  }

  std::vector<FilePtr> copies_of(const LiveFile& live) const {
    for (const Rewrite& rewrite : earlier_) {
      if (rewrite.file == live.file->id && rewrite.mask == live.mask) return rewrite.copies;
    }
    const RowStream stream = stream_rows(files_, {{live.file, live.live_rows()}}, layout_.columns);
    std::vector<FilePtr> copies;
    while (const TablePtr rows = next_chunk(stream, deadline_)) {
      for (const auto& part : write_files(files_, layout_, rows).parts) copies.push_back(part.file);
    }
    return copies;
  }

  const Files& files_;
  const Layout& layout_;
  const bool use_vectors_;
  const std::vector<Rewrite>& earlier_;
  const Deadline& deadline_;
  std::optional<delta::VectorFile> open_;
};

delta::FileAction action_for(const LiveFile& live) {
  return {.file = live.file->info, .vector = live.mask.stored()};
}

// The work of one attempt.
struct Sealing {
  const Files& files;
  const Deadline& deadline;
  const std::vector<Rewrite> earlier;
  std::vector<Rewrite>& rewrites;
  std::vector<std::shared_ptr<Provisional>>& new_objects;

  // Gives the actions that turn `set` into `next`, and leaves in `set` what a reader of them has.
  delta::FileActions seal(FileSet& set, const FileSet& next, const Layout& layout,
                          bool use_vectors) const {
    delta::FileActions actions;
    std::vector<LiveFile> stored;
    std::vector<LiveFile> drafts;
    for (const auto& [before, after] : FileSet::diff(set, next)) {
      if (before) actions.removes.push_back(action_for(*before));
      if (after) (after->file->draft ? drafts : stored).push_back(*after);
      if (before && !after) set.erase(before->file->id);
    }
    std::array settlements{Settlement(files, layout, use_vectors, earlier, deadline),
                           Settlement(files, layout, use_vectors, earlier, deadline)};
    files.runtime().parallel_if(!stored.empty() && !drafts.empty(), 2, [&](size_t task) {
      task == 0 ? settlements[1].settle(pack(files, layout, drafts))
                : settlements[0].settle(stored);
    });
    for (const Settlement& settlement : settlements) {
      for (const Rewrite& rewrite : settlement.rewrites) set.erase(rewrite.file);
      for (const LiveFile& live : settlement.adds) actions.adds.push_back(add(live, set));
      std::ranges::copy(settlement.rewrites, std::back_inserter(rewrites));
      std::ranges::copy(settlement.vector_files, std::back_inserter(new_objects));
    }
    return actions;
  }

  delta::FileAction add(const LiveFile& live, FileSet& set) const {
    delta::FileAction action = action_for(live);
    if (action.vector) action.file.stats = delta::loosen_stats(action.file.stats, live.file->rows);
    set.put(live.file, live.mask);
    if (live.file->provisional) new_objects.push_back(live.file->provisional);
    return action;
  }
};

void change_definition(const State& base, const State& next, Sealed& sealed) {
  if (next.definition == base.definition) return;
  sealed.state.definition = next.definition;
  sealed.entry.metadata = next.table().metadata();
  if (!base.definition || base.table().protocol() != next.table().protocol()) {
    sealed.entry.protocol = next.table().protocol();
  }
}

}  // namespace

Sealed seal(const Files& files, const State& base, const State& next,
            std::vector<Rewrite>& rewrites, const Deadline& deadline) {
  Sealed sealed{.entry = {}, .state = base, .new_objects = {}};
  change_definition(base, next, sealed);

  sealed.entry.transactions = next.marks.since(base.marks);
  sealed.state.marks = next.marks;

  const Definition& table = next.table();
  const Sealing sealing{files, deadline, std::exchange(rewrites, {}), rewrites, sealed.new_objects};
  sealed.entry.data = sealing.seal(sealed.state.files, next.files, Layout::of(table),
                                   table.writes_deletion_vectors());
  if (table.sequence_by()) {
    sealed.entry.tombstones = sealing.seal(sealed.state.tombstones, next.tombstones,
                                           Layout::tombstones(table), /*use_vectors=*/false);
  }
  return sealed;
}

}  // namespace keylake
