#include "compiler/toolchain/disk_cache.hpp"

#include <gmock/gmock.h>

#include <csignal>

#include "base/file.hpp"
#include "support/error_message.hpp"
#include "support/scoped_variable.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::toolchain {
namespace {

namespace fs = std::filesystem;
using test::ScopedVariable;
using test::ScratchFolder;
using ::testing::AllOf;
using ::testing::HasSubstr;

Hash128 key(uint64_t number) { return {0, number}; }

std::string entry(uint64_t number) { return "kernels/" + to_string(key(number)); }

void set_age(const std::string& path, int hours) {
  fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::hours(hours));
}

TEST(DiskCache, NoticesAnyDamage) {
  const ScratchFolder root;
  const DiskCache cache(root.path());
  EXPECT_FALSE(cache.find(key(1)));
  cache.insert(key(1), "content");
  ASSERT_EQ(cache.find(key(1)).value().text(), "content");

  const std::string intact(read_file(root / entry(1)).text());
  for (size_t i = 0; i < intact.size(); ++i) {
    std::string flipped = intact;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, intact.substr(0, i)}) {
      root.add(entry(1), damaged);
      EXPECT_FALSE(cache.find(key(1))) << damaged;
    }
  }
  root.add(entry(2), intact);
  EXPECT_FALSE(cache.find(key(2))) << "it belongs to another key";
}

TEST(DiskCache, EvictsWhatWasUsedLongestAgo) {
  const ScratchFolder root;
  const DiskCache cache(root.path(), 2500);
  for (int number = 1; number <= 4; ++number) {
    cache.insert(key(number), std::string(1000, 'x'));
    set_age(root / entry(number), 10 - number);
  }
  cache.find(key(1));
  cache.trim();
  for (int number = 1; number <= 4; ++number) {
    EXPECT_EQ(fs::exists(root / entry(number)), number == 1 || number == 4) << number;
  }

  cache.insert(key(5), std::string(1000, 'x'));
  set_age(root / "kernels/last-trim", 1);
  cache.trim();
  EXPECT_FALSE(cache.find(key(4)));
}

TEST(DiskCache, RemovesAbandonedWorkspacesAndNothingElse) {
  const ScratchFolder root;
  const DiskCache cache(root.path(), 0);
  const Workspace busy(cache);
  set_age(busy.folder(), 25);
  const std::string strangers = root.add("kernels/notes", "text");
  set_age(strangers, 25);
  const auto files = [&] { return std::distance(fs::directory_iterator(cache.folder()), {}); };
  const auto die_while_building = [&] {
    const Workspace workspace(cache);
    workspace.write("deep/file", "text");
    raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_building(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(files(), 3);
  cache.remove_abandoned_workspaces();
  EXPECT_EQ(files(), 2);
  cache.trim();
  EXPECT_TRUE(fs::exists(busy.folder()));
  EXPECT_TRUE(fs::exists(strangers));
}

TEST(DiskCache, FindsAPrivateFolder) {
  const ScratchFolder root;
  const ScopedVariable unset[] = {{"WOOTZ_CACHE_DIR", ""}, {"XDG_CACHE_HOME", ""}};
  const ScopedVariable home("HOME", root.path());
  EXPECT_EQ(DiskCache("").folder(), root / ".cache/wootz/kernels");
  const ScopedVariable standard("XDG_CACHE_HOME", root / "standard");
  EXPECT_EQ(DiskCache("").folder(), root / "standard/wootz/kernels");
  const ScopedVariable own("WOOTZ_CACHE_DIR", root / "own");
  EXPECT_EQ(DiskCache("").folder(), root / "own/kernels");
  EXPECT_EQ(fs::status(root / "own/kernels").permissions(), fs::perms::owner_all);
}

TEST(DiskCache, RefusesAFolderThatIsUnusableOrOpenToOthers) {
  const ScratchFolder root;
  const auto refusal = [](const std::string& path) {
    return test::error_message([&] { return DiskCache(path); });
  };
  EXPECT_THAT(refusal(root.add("file", "")), AllOf(HasSubstr(root / "file"), HasSubstr("WOOTZ_CACHE_DIR")));
  fs::create_directory(root / "kernels");
  fs::permissions(root / "kernels", fs::perms::all);
  EXPECT_THAT(refusal(root.path()), HasSubstr("other users can write to it"));
}

}  // namespace
}  // namespace wootz::toolchain
