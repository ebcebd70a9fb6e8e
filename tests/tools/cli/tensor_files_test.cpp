#include "tools/cli/tensor_files.hpp"

#include <gmock/gmock.h>

namespace wootz::cli {
namespace {

TEST(ResultPaths, StayInTheFolderAndApart) {
  const runtime::Entry entry = {.inputs = {{"read"}, {.name = "logits", .mutated = true}},
                                .outputs = {{"logits"}, {"../up"}, {"a/b"}, {"a b"}, {""}}};
  EXPECT_THAT(result_paths(entry, "out"),
              testing::ElementsAre("out/logits.npy", "out/_.._up.npy", "out/a_b.npy", "out/a_b-3.npy",
                                   "out/_.npy", "out/logits-5.npy"));
}

}  // namespace
}  // namespace wootz::cli
