#include "base/file.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>

#include "support/error_message.hpp"
#include "support/scratch_folder.hpp"

namespace wootz {
namespace {

using test::error_message;
using test::ScratchFolder;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(MapFile, GivesTheContent) {
  const ScratchFolder folder;
  EXPECT_EQ(map_file(folder.add("é a", "steel")).text(), "steel");
  EXPECT_EQ(map_file(folder.add("empty", "")).size(), 0U);
}

TEST(MapFile, AlignsLargeFilesToAHugePage) {
  const ScratchFolder folder;
  const std::string content = std::string(huge_page_bytes + 5, 'x') + "end";
  const Bytes bytes = map_file(folder.add("large", content));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(bytes.data()) % huge_page_bytes, 0U);
  EXPECT_TRUE(bytes.text() == content);
}

TEST(MapFile, NamesThePathAndTheReason) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(error_message([&] { map_file(folder / "gone"); }),
              AllOf(HasSubstr("gone"), HasSubstr("No such")));
  EXPECT_THAT(error_message([&] { map_file(folder.path()); }), HasSubstr("a folder"));
  EXPECT_THAT(error_message([&] { map_file(folder / "pipe"); }), HasSubstr("not a regular file"));
}

TEST(AtomicFile, ReplacesAFileOnlyOnCommit) {
  const ScratchFolder folder;
  const std::string path = folder.add("model", "old");
  AtomicFile(path).write("abandoned");
  const Bytes before = map_file(path);
  EXPECT_EQ(before.text(), "old");

  write_file(path, "new");
  EXPECT_EQ(map_file(path).text(), "new");
  EXPECT_EQ(before.text(), "old");
  EXPECT_THAT(folder.names(), ElementsAre("model"));
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  const ScratchFolder folder;
  const std::string path = folder.add("model", "old");
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  std::filesystem::create_symlink(path, folder / "latest");
  write_file(folder / "latest", "new");
  EXPECT_EQ(map_file(path).text(), "new");
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms::owner_all);
}

TEST(AtomicFile, RefusesWhatItCannotReplace) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(error_message([&] { write_file(folder / "no/model", ""); }), HasSubstr("No such"));
  EXPECT_THAT(error_message([&] { write_file(folder.path(), ""); }), HasSubstr("a folder"));
  EXPECT_THAT(error_message([&] { write_file(folder / "pipe", ""); }), HasSubstr("not a regular file"));
}

TEST(AtomicFile, LeavesNoFileUnderItsNameWhenKilled) {
  const ScratchFolder folder;
  const auto die_writing = [&] {
    AtomicFile file(folder / "model");
    file.write("half");
    raise(SIGKILL);
  };
  EXPECT_EXIT(die_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(folder.names(), testing::Not(testing::Contains("model")));
}

}  // namespace
}  // namespace wootz
