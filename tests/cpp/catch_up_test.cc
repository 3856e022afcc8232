// A writer that is far behind skips to a checkpoint.
#include "rig.h"

namespace keylake::testing {
namespace {

class CatchUp : public Rig {
 protected:
  static constexpr int64_t kMissed = 40;

  CatchUp() {
    write(Upsert{batch_of({{0, "own"}})});
    for (int64_t id = 1; id <= kMissed; ++id) rival.write(Upsert{batch_of({{id % 4, "rival"}})});
    checkpoint = rival.checkpoint();
    rival.write(Upsert{batch_of({{4, "rival"}})});
    store->take_counts();
  }

  void expect_all_is_seen() {
    EXPECT_EQ(write(Upsert{batch_of(range_of(0, 6, "own"))}).updated, 5);
  }

  int64_t checkpoint = 0;
};
WITH_AND_WITHOUT_VECTORS(CatchUp);

TEST_P(CatchUp, ReadsFewEntriesAndListsNothing) {
  expect_all_is_seen();
  const WatchedStore::Counts counts = store->take_counts();
  EXPECT_LT(counts.entries_read, kMissed / 4);
  EXPECT_EQ(counts.lists, 0);
}

TEST_P(CatchUp, StillKnowsSinceWhenTheColumnsAreTheSame) {
  EXPECT_EQ(log().read_head()->defined_at, 0);
}

TEST_P(CatchUp, PassesOverADamagedCheckpoint) {
  store->replace(checkpoint_name(checkpoint), "PAR1");
  expect_all_is_seen();
}

TEST_P(CatchUp, PassesOverAHintThatIsWrong) {
  store->replace(kLastCheckpoint, R"({"version":9000})");
  expect_all_is_seen();
}

}  // namespace
}  // namespace keylake::testing
