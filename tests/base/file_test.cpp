#include "base/file.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "support/error_message.hpp"
#include "support/scratch_folder.hpp"

namespace wootz {
namespace {

using test::error_message;
using test::ScratchFolder;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(ReadFile, GivesTheContent) {
  const ScratchFolder folder;
  EXPECT_EQ(read_file(folder.add("é a", "steel")).text(), "steel");
  EXPECT_EQ(read_file(folder.add("empty", "")).size(), 0U);
}

TEST(ReadOnlyFile, MapsLargeFilesAtAHugePage) {
  const ScratchFolder folder;
  const std::string content = std::string(huge_page_bytes + 5, 'x') + "end";
  const Bytes bytes = ReadOnlyFile(folder.add("large", content)).map();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(bytes.data()) % huge_page_bytes, 0U);
  EXPECT_TRUE(bytes.text() == content);
}

TEST(ReadFile, NamesThePathAndTheReason) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(error_message([&] { read_file(folder / "gone"); }),
              AllOf(HasSubstr("gone"), HasSubstr("No such")));
  EXPECT_THAT(error_message([&] { read_file(folder.path()); }), HasSubstr("a folder"));
  EXPECT_THAT(error_message([&] { read_file(folder / "pipe"); }), HasSubstr("not a regular file"));
}

TEST(ReadOnlyFile, NoticesWritesButNotAnotherFileUnderItsName) {
  namespace fs = std::filesystem;
  const ScratchFolder folder;
  const std::string path = folder.add("model", "old");
  const ReadOnlyFile replaced(path);
  write_file(path, "new");
  replaced.require_unchanged();
  EXPECT_EQ(replaced.read(1, 2).text(), "ld");

  // Writes within one tick of the file system's clock get the same time.
  fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  const ReadOnlyFile file(path);
  std::fstream(path) << "now";
  const auto changed = HasSubstr("changed while it was being read");
  EXPECT_THAT(error_message([&] { file.require_unchanged(); }), changed);
  fs::resize_file(path, 1);
  EXPECT_THAT(error_message([&] { file.read(0, 3); }), changed);
}

TEST(AtomicFile, ReplacesAFileOnlyOnCommit) {
  const ScratchFolder folder;
  const std::string path = folder.add("model", "old");
  AtomicFile(path).write("abandoned");
  const Bytes before = read_file(path);
  EXPECT_EQ(before.text(), "old");

  write_file(path, "new");
  EXPECT_EQ(read_file(path).text(), "new");
  EXPECT_EQ(before.text(), "old");
  EXPECT_THAT(folder.names(), ElementsAre("model"));
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  const ScratchFolder folder;
  const std::string path = folder.add("model", "old");
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  std::filesystem::create_symlink(path, folder / "latest");
  write_file(folder / "latest", "new");
  EXPECT_EQ(read_file(path).text(), "new");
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
