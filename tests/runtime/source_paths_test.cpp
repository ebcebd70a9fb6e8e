#include "runtime/package/source_paths.hpp"

#include <gtest/gtest.h>

#include "support/scoped_variable.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::runtime {
namespace {

namespace fs = std::filesystem;

std::string saved(const std::string& location) {
  return with_relative_paths({{.location = location}})[0].location;
}

TEST(SourcePaths, OfOtherMachinesKeepOnlyWhatFollowsALibraryFolder) {
  EXPECT_EQ(saved("/home/author/env/lib/python3.12/site-packages/timm/vit.py:9"), "timm/vit.py:9");
  EXPECT_EQ(saved("/usr/lib/python3/dist-packages/timm/vit.py:9"), "timm/vit.py:9");
  EXPECT_EQ(saved("/home/author/conda/lib/python3.12/json/decoder.py:9"), "json/decoder.py:9");
  EXPECT_EQ(saved(R"(C:\Users\author\env\Lib\site-packages\timm\vit.py:9)"), "timm/vit.py:9");
  EXPECT_EQ(saved(R"(C:\Users\author\net.py:9)"), "net.py:9");
  EXPECT_EQ(saved("/home/author/work/net.cpp:9"), "net.cpp:9");
  EXPECT_EQ(saved("/net.py:9"), "net.py:9");
  for (const char* relative : {"", "src/net.cpp:9", "<stdin>:1"}) EXPECT_EQ(saved(relative), relative);
}

TEST(SourcePaths, StartAtTheProjectOrElseTheCurrentFolderButNeverAboveHome) {
  const test::ScratchFolder homes;
  const test::ScopedVariable home("HOME", homes / "author");
  fs::create_directories(homes / "author/work/models");
  const std::string location = homes / "author/work/models/net.py:9";
  const fs::path before = fs::current_path();
  fs::current_path(homes.path());
  EXPECT_EQ(saved(location), "net.py:9");
  fs::current_path(homes / "author");
  EXPECT_EQ(saved(location), "work/models/net.py:9");
  fs::create_directory(homes / "author/work/.git");
  EXPECT_EQ(saved(location), "models/net.py:9");
  fs::current_path(before);
}

}  // namespace
}  // namespace wootz::runtime
