#include "base/temporary_folder.hpp"

#include <gmock/gmock.h>

#include <csignal>

#include "support/scratch_folder.hpp"

namespace wootz {
namespace {

namespace fs = std::filesystem;
using testing::IsEmpty;
using testing::SizeIs;

void leave_a_folder_and_die(const std::string& parent) {
  const TemporaryFolder folder(parent, "work-");
  fs::create_directories(folder.path() + "/deep/inside");
  raise(SIGKILL);
}

TEST(TemporaryFolder, OfAKilledProcessIsRemovedByTheNextButALiveOneIsNot) {
  const test::ScratchFolder parent;
  {
    const TemporaryFolder live(parent.path(), "work-");
    fs::last_write_time(live.path(), fs::file_time_type::clock::now() - std::chrono::days(9));
    EXPECT_EXIT(leave_a_folder_and_die(parent.path()), testing::KilledBySignal(SIGKILL), "");
    EXPECT_THAT(parent.names(), SizeIs(2));
    const TemporaryFolder next(parent.path(), "work-");
    EXPECT_THAT(parent.names(), SizeIs(2));
    EXPECT_TRUE(fs::exists(live.path()) && fs::exists(next.path()));
  }
  EXPECT_THAT(parent.names(), IsEmpty());
}

TEST(TemporaryFolder, WithoutALockIsKeptForADayAndOtherFilesForEver) {
  const test::ScratchFolder parent;
  for (const char* name : {"work-recent", "work-oldest", "work-of-mine", "play-oldest"})
    fs::create_directory(parent / name);
  parent.add("work-a-file", "");
  fs::create_directory_symlink(parent / "play-oldest", parent / "work-a-link");
  for (const std::string& name : parent.names()) {
    if (name != "work-recent")
      fs::last_write_time(parent / name, fs::file_time_type::clock::now() - std::chrono::hours(25));
  }
  TemporaryFolder::remove_abandoned(parent.path(), "work-");
  EXPECT_THAT(parent.names(), testing::ElementsAre("play-oldest", "work-a-file", "work-a-link",
                                                   "work-of-mine", "work-recent"));
}

}  // namespace
}  // namespace wootz
