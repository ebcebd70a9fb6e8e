#include "inspect/report/source_files.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "support/scratch_folder.hpp"

namespace wootz::inspect {
namespace {

using testing::ElementsAre;
using testing::Pair;

class SourceFiles : public testing::Test {
 protected:
  std::string written(const std::string& name, const std::string& rest = "") const {
    return folder.add(name, "key = 7\n    y = x + 1\r\n\n" + rest);
  }

  static SourceFile shown(const ir::Stack& stack) {
    ir::Provenance provenance;
    provenance.add({.stack = provenance.intern(stack)});
    return source_files(provenance).at(stack[0].file);
  }
  static SourceFile shown(const std::string& path) { return shown({{path, 2, "f", "y = x + 1"}}); }

  test::ScratchFolder folder;
};

TEST_F(SourceFiles, AreWholeWhenTheyHaveTheRecordedLines) {
  const SourceFile file = shown(written("model.py"));
  EXPECT_TRUE(file.whole);
  EXPECT_THAT(file.lines, ElementsAre(Pair(1, "key = 7"), Pair(2, "    y = x + 1"), Pair(3, "")));
}

TEST_F(SourceFiles, AreNotShownWhenALineDiffersOrProvesNothing) {
  const std::string path = written("model.py");
  EXPECT_FALSE(shown({{path, 2, "f", "y = x + 1"}, {path, 1, "f", "key = 8"}}).whole);
  EXPECT_FALSE(shown({{path, 3, "f", ""}}).whole);
  EXPECT_FALSE(shown({{path, 9, "f", "y = x + 1"}}).whole);
}

TEST_F(SourceFiles, AreNotReadUnlessTheyArePlainPythonFiles) {
  const std::string link = folder / "link.py";
  const std::string pipe = folder / "pipe.py";
  std::filesystem::create_symlink(written("notes.txt"), link);
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRWXU), 0);
  for (const std::string& path : {written("notes.txt"), link, pipe, folder / "absent.py",
                                  written("huge.py", std::string(2 << 20, '#'))}) {
    const SourceFile file = shown(path);
    EXPECT_FALSE(file.whole) << path;
    EXPECT_THAT(file.lines, ElementsAre(Pair(2, "y = x + 1"))) << path;
  }
}

}  // namespace
}  // namespace wootz::inspect
