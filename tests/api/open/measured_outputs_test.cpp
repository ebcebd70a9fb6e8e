// Outputs whose sizes depend on data, through the C interface.

#include <gmock/gmock.h>

#include "api/open/model_file.hpp"
#include "base/file.hpp"
#include "support/error_message.hpp"
#include "support/scratch_folder.hpp"
#include "wootz/runtime.hpp"

namespace wootz::test {
namespace {

TEST(MeasuredOutputs, TheCallerGivesRoomAndThenAsksForTheShape) {
  const ScratchFolder folder;
  write_file(folder / "model.wir", R"(wootz-ir 1
graph "forward" {
  symbol count in [0, inf]
  %x = input "x" : int64[]
  %count = measure %x count : int64[]
  %y = iota : int64[count]
  output "y" = %y
}
)");
  api::compile_package({{api::default_entry_name, api::ModelFile::open(folder / "model.wir")}},
                       {.targets = {runtime::native_target()}}, folder / "model.wootz");
  Context context(Model::load(folder / "model.wootz"));
  int64_t count = 3;
  std::array<int64_t, 4> room = {9, 9, 9, 9};
  const std::array<wootz_input, 1> inputs = {{{&count, WOOTZ_INT64, 0, nullptr, nullptr, 0}}};
  const std::array<wootz_output, 1> outputs = {{{room.data(), sizeof room}}};

  EXPECT_EQ(context.output_layouts(0, inputs)[0].shape[0], -1);
  context.run(0, inputs, outputs);
  EXPECT_EQ(context.last_output_layouts(0)[0].shape[0], 3);
  EXPECT_THAT(room, testing::ElementsAre(0, 1, 2, 9));

  count = 5;
  EXPECT_THAT(error_message([&] { context.run(0, inputs, outputs); }),
              testing::HasSubstr("needs 40 bytes, but its buffer has 32"));
  EXPECT_EQ(context.last_output_layouts(0)[0].bytes, 40U);
  EXPECT_THAT(room, testing::ElementsAre(0, 1, 2, 9));

  count = 0;
  context.run(0, inputs, outputs);
  EXPECT_EQ(context.last_output_layouts(0)[0].shape[0], 0);
}

}  // namespace
}  // namespace wootz::test
