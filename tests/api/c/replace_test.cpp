#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "c_api.hpp"

namespace wootz::test {
namespace {

using runtime::sample_program;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

// The packages "1" and "2", whose twice_sum of ones gives 4 and 8.
class Replace : public testing::Test {
 protected:
  Replace() {
    for (const int mark : {1, 2}) saved(sample_program(mark), std::to_string(mark));
  }

  std::string saved(const runtime::Program& program, const std::string& name = "other") const {
    runtime::save_package(program, folder / name);
    return folder / name;
  }

  bool is_mapped(const std::string& name) const {
    std::stringstream maps;
    maps << std::ifstream("/proc/self/maps").rdbuf();
    return maps.str().find(folder / name + "\n") != std::string::npos;
  }

  static float twice_sum(Context& context) {
    const Sum sum(2, 1);
    EXPECT_EQ(sum.run(context.handle()), WOOTZ_OK) << wootz_error_message();
    EXPECT_THAT(sum.result, Each(sum.result[0]));
    return sum.result[0];
  }

  // Adds 1 to each element of the state.
  static float accumulate(Context& context) {
    const Sum sum(1, 1);
    context.run(runtime::accumulate, {sum.inputs, 1}, {&sum.output, 1});
    return sum.result[0];
  }

  const ScratchFolder folder;
};

TEST_F(Replace, ContextsFollowWithFreshStateAndPlacedModelsDoNot) {
  Model model = Model::load(folder / "1");
  Context context(model);
  Context placed(model.to_device({"cpu"}));
  EXPECT_EQ(accumulate(context), 4);
  EXPECT_EQ(accumulate(context), 6);
  model.replace(folder / "2");
  EXPECT_EQ(accumulate(context), 8);
  EXPECT_EQ(accumulate(context), 12);
  EXPECT_EQ(twice_sum(placed), 4);
  model.replace_with(placed.model());
  EXPECT_EQ(accumulate(context), 4);
}

TEST_F(Replace, AnIdleContextKeepsNoOldPackageAndAMappedModelStaysMapped) {
  Model model = Model::load_mapped(folder / "1");
  Context context(model);
  EXPECT_EQ(twice_sum(context), 4);
  ASSERT_TRUE(is_mapped("1"));
  model.replace(folder / "2");
  EXPECT_FALSE(is_mapped("1"));
  EXPECT_TRUE(is_mapped("2"));
  model.verify();
}

TEST_F(Replace, WhatTheOldModelGaveStaysValid) {
  Model model = Model::load_mapped(folder / "1");
  Context context(model);
  const wootz_entry* entry = model.entries().data();
  const wootz_state* state = model.states().data();
  const char* device = nullptr;
  ASSERT_EQ(wootz_model_device(model.handle(), &device, nullptr), WOOTZ_OK);
  const Sum sum(5, 1);
  ASSERT_EQ(sum.run(context.handle()), WOOTZ_OK);
  const wootz_layout layout = context.last_output_layouts(0)[0];

  for (const char* name : {"2", "1", "2"}) model.replace(folder / name);
  EXPECT_EQ(entry, model.entries().data());
  EXPECT_STREQ(entry->name, "twice_sum");
  EXPECT_STREQ(entry->inputs[1].name, "y");
  EXPECT_STREQ(entry->outputs[0].axes[0].text, "s0");
  EXPECT_STREQ(state->name, "total");
  EXPECT_THAT(std::span(state->layout.shape, 2), ElementsAre(1, 3));
  EXPECT_STREQ(device, "cpu");
  EXPECT_THAT(std::span(layout.shape, 2), ElementsAre(5, 3));
  EXPECT_EQ(context.last_output_layouts(0)[0].bytes, 60);
}

TEST_F(Replace, ARequestToCancelOutlastsItAndIsAnsweredOnce) {
  Model model = Model::load(folder / "1");
  Context context(model);
  for (const bool comes_first : {true, false}) {
    if (comes_first) context.cancel();
    model.replace(folder / "2");
    if (!comes_first) context.cancel();
    EXPECT_EQ(Sum(2, 1).run(context.handle()), WOOTZ_CANCELLED);
    model.replace(folder / "1");
    EXPECT_EQ(twice_sum(context), 4);
  }
  context.cancel();
  context.withdraw_cancel();
  model.replace(folder / "2");
  EXPECT_EQ(twice_sum(context), 8);
}

TEST_F(Replace, ARefusalChangesNothing) {
  Model model = Model::load(folder / "1");
  Context context(model);
  float total = accumulate(context);
  const auto expect_refused = [&](const std::string& path, wootz_status status, const std::string& text) {
    EXPECT_EQ(status_of([&] { model.replace(path); }), status) << text;
    EXPECT_THAT(wootz_error_message(), HasSubstr(text));
    EXPECT_EQ(accumulate(context), total += 2) << text;
  };
  expect_refused(folder / "none", WOOTZ_UNREADABLE_PACKAGE, "No such file");
  std::filesystem::resize_file(folder / "2", 5000);
  expect_refused(folder / "2", WOOTZ_DAMAGED_PACKAGE, "damaged");

  using runtime::Program;
  const std::pair<void (*)(Program&), const char*> changes[] = {
      {[](Program& p) { std::swap(p.entries[0], p.entries[1]); },
       "has the entry point 'add_into', where the old one has the entry point 'twice_sum'"},
      {[](Program& p) { p.entries.pop_back(); }, "where the old one has the entry point 'accumulate'"},
      {[](Program& p) { p.entries[0].inputs[1].name = "z"; }, "has the input 'z' of 'twice_sum'"},
      {[](Program& p) { p.entries[0].inputs[0].mutated = true; }, "has the mutable input 'x'"},
      {[](Program& p) { p.entries[0].inputs[0].axes[0].max = 9; }, "with s0 from 0 to 9, where"},
      {[](Program& p) { p.entries[0].outputs[0].dtype = DType::i32; }, "'twice_sum' as int32[s0, 3]"},
      {[](Program& p) { p.states[0].shape = {3, 1}; }, "has the state 'total' as float32[3, 1]"},
      {[](Program& p) { p.states.push_back({"more", DType::u8, {1}, {}}); }, "old one has nothing more"}};
  for (const auto& [change, text] : changes) {
    Program program = sample_program(2);
    change(program);
    expect_refused(saved(program), WOOTZ_BAD_INPUT, text);
  }
  EXPECT_EQ(wootz_model_replace(nullptr, "2"), WOOTZ_BAD_CALL);
  EXPECT_EQ(wootz_model_replace_with(nullptr, model.handle()), WOOTZ_BAD_CALL);
}

TEST_F(Replace, LinkedKernelsTakeOtherWeights) {
  const auto weights = [&](float factor, const std::string& fingerprint) {
    runtime::Program program = sample_program();
    program.code.clear();
    for (std::string& symbol : program.kernels) symbol += runtime::LinkedCode::symbol_suffix(fingerprint);
    program.weights[1] = runtime::rows({factor, 0, 0}).bytes;
    return saved(program);
  };
  const runtime::Model code(sample_program());
  std::vector table = {code.kernel(0), code.kernel(1), code.kernel(2)};
  const std::string target = to_string(runtime::native_target());
  const wootz_linked_kernels kernels = {target.c_str(), table.size(), static_cast<const void*>(table.data())};
  wootz_model* handle = nullptr;
  throw_on_failure(wootz_model_load_linked(weights(2, "ours").c_str(), "ours", &kernels, 1, &handle));
  std::ranges::fill(table, nullptr);

  Model model(handle);
  Context context(model);
  model.replace(weights(5, "ours"));
  EXPECT_EQ(status_of([&] { model.replace(weights(7, "theirs")); }), WOOTZ_FOREIGN_PACKAGE);
  EXPECT_EQ(twice_sum(context), 10);
}

TEST_F(Replace, AnyOrderOfCallsGivesWhatTheHeaderSays) {
  std::mt19937 random(0);
  Model model = Model::load(folder / "1");
  std::vector<Context> contexts;
  while (contexts.size() < 3) contexts.emplace_back(model);
  float mark = 1;
  std::vector<float> totals(3, 1);
  for (int step = 0; step < 300; ++step) {
    const size_t i = random() % 3;
    const size_t other = random() % 3;
    if (const auto action = random() % 8; action == 0) {
      mark = i == 0 ? 1 : 2;
      model.replace(folder / (i == 0 ? "1" : "2"));
      totals.assign(3, 1);
    } else if (action == 1) {
      contexts[i] = Context(model);
      totals[i] = 1;
    } else if (action == 2) {
      contexts[i].copy_state_from(contexts[other]);
      totals[i] = totals[other];
    } else {
      ASSERT_EQ(accumulate(contexts[i]), 2 * mark * ++totals[i]) << step;
    }
  }
}

}  // namespace
}  // namespace wootz::test
