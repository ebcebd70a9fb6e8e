// The tables of a profile, from made-up times.

#include "inspect/profile/profile.hpp"

#include <gmock/gmock.h>

#include "base/format.hpp"

namespace wootz::inspect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

runtime::Program sample_program() {
  return {.entries = {{.name = "forward",
                       .steps = {{.kernel = 0, .shares = {{0, 0.75}, {1, 0.25}}},
                                 {.kernel = 1, .shares = {{2, 1}}},
                                 {.kernel = 1, .shares = {{3, 1}}},
                                 {.kernel = 2}}}},
          .kernels = {"merged", "twice", "nameless"},
          .sources = {{"q", "linear", "block.q", "a.py:1"},
                      {"k", "linear", "block.k", "a.py:2"},
                      {"add", "add", "block", "a.py:2"},
                      {"head", "\x1b[2J", "blocks\n", "b.py:7"}}};
}

Profile sample_profile() {
  return make_profile(sample_program(),
                      {.seconds = {32},
                       .steps = {{.step = 0, .flops = 8'000'000'000, .bytes = 400, .seconds = 16},
                                 {.step = 1, .bytes = 100, .seconds = 3},
                                 {.step = 2, .bytes = 100, .seconds = 11},
                                 {.step = 3, .seconds = 2}}});
}

// "name seconds/steps", indented by depth.
std::vector<std::string> summary(const std::vector<ProfileRow>& rows) {
  std::vector<std::string> lines;
  for (const ProfileRow& row : rows) {
    lines.push_back(fmt::format("{:{}}{} {:g}/{}", "", row.depth, row.name, row.cost.seconds, row.steps));
  }
  return lines;
}

TEST(Profile, SharesStepsOutAndLosesNoTime) {
  const Profile profile = sample_profile();
  EXPECT_EQ(profile.total.seconds, 32);
  EXPECT_THAT(summary(profile.kernels), ElementsAre("merged 16/1", "twice 14/2", "nameless 2/1"));
  EXPECT_THAT(summary(profile.lines), ElementsAre("a.py:1 12/1", "b.py:7 11/1", "a.py:2 7/2", " 2/1"));
  EXPECT_EQ(profile.lines[2].cost.flops, 2e9);
  EXPECT_EQ(profile.lines[2].cost.bytes, 200);
  EXPECT_THAT(profile.lines[2].sources, ElementsAre(1, 2));
}

TEST(Profile, PutsModulesInATree) {
  const Profile profile = sample_profile();
  EXPECT_THAT(summary(profile.modules),
              ElementsAre(" 32/4", " block 19/2", "  block.q 12/1", "  block.k 4/1", " blocks\n 11/1"));
  EXPECT_EQ(profile.modules[0].own_seconds, 2);
  EXPECT_EQ(profile.modules[1].own_seconds, 3);
}

TEST(Profile, CutsTablesToTheirSlowestRows) {
  const std::string text = describe(sample_program(), sample_profile(), {.kernels = false, .most_rows = 3});
  EXPECT_THAT(text, HasSubstr("   12.00 s  37.5%      1      0.5     0.0      block.q  linear\n"));
  EXPECT_THAT(text, Not(HasSubstr("block.k")));
  EXPECT_THAT(text, HasSubstr("6.2%               -       -  (1 more; --all shows them)\n"));
  EXPECT_THAT(text, Not(HasSubstr("merged")));
}

TEST(Profile, EscapesNamesForTheTerminal) {
  EXPECT_THAT(describe(sample_program(), sample_profile(), {}), HasSubstr("blocks\\x0a  \\x1b[2J\n"));
}

TEST(Profile, FindsTheAncestorsOfAnyPath) {
  EXPECT_THAT(module_ancestry(""), ElementsAre());
  EXPECT_THAT(module_ancestry("a.10.c"), ElementsAre("a", "a.10", "a.10.c"));
  EXPECT_THAT(module_ancestry(".a..b."), ElementsAre(".a", ".a.", ".a..b", ".a..b."));
  const std::string deep(100'000, '.');
  EXPECT_EQ(module_ancestry(deep).size(), 64);
  EXPECT_EQ(module_ancestry(deep).back(), deep);
}

}  // namespace
}  // namespace wootz::inspect
