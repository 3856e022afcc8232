// The fuzz targets on their seeds and on seeded changes to them, which needs no instrumented build.
#include <random>

#include <gtest/gtest.h>

#include "fuzz/targets.h"

namespace keylake::fuzz {
namespace {

std::string mutated(std::string input, const Seeds& seeds, std::mt19937_64& random) {
  const size_t at = random() % input.size();
  const std::string& other = seeds[random() % seeds.size()];
  const size_t from = random() % other.size();
  const size_t count = 1 + random() % 8;
  switch (random() % 4) {
    case 0:
      return input.erase(at, count);
    case 1:
      return input.insert(at, other, from, count);
    case 2:
      return input.replace(at, count, other, from, count);
    default:
      input[at] ^= 1 << (count - 1);
      return input;
  }
}

class Fuzz : public ::testing::TestWithParam<Target> {};

TEST_P(Fuzz, AcceptsItsSeedsAndSurvivesChangesToThem) {
  const Target& target = GetParam();
  const Seeds seeds = target.seeds();
  for (size_t i = 0; i < seeds.size(); ++i) EXPECT_NO_THROW(target.run(seeds[i])) << "seed " << i;
  std::mt19937_64 random(seeds.size());
  for (size_t i = 0; i < 200; ++i) {
    const std::string input = mutated(seeds[i % seeds.size()], seeds, random);
    EXPECT_NO_THROW(target.accepts(input)) << "change " << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Target, Fuzz, ::testing::ValuesIn(targets().begin(), targets().end()),
                         [](const auto& test) { return std::string(test.param.name); });

}  // namespace
}  // namespace keylake::fuzz
