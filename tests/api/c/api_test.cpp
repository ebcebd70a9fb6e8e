#include <gmock/gmock.h>

#include <fstream>

#include "c_api.hpp"
#include "runtime/package/header.hpp"
#include "wootz/jit.hpp"  // The public headers must get along.

namespace wootz::test {
namespace {

using runtime::sample_program;
using testing::Each;
using testing::ElementsAre;

MATCHER_P2(fails, status, text, "") {
  *result_listener << wootz_error_message();
  return arg == status && std::string_view(wootz_error_message()).find(text) != std::string_view::npos;
}

std::string package_text(const runtime::Program& program) {
  const ScratchFolder folder;
  runtime::save_package(program, folder / "model");
  return std::string(read_file(folder / "model").text());
}

wootz_status load_text(const std::string& package) {
  const Bytes bytes = Bytes::copy_of(package);
  return status_of([&] { Model::load_memory({bytes.data(), bytes.size()}); });
}

TEST(Load, TellsItsFailuresApart) {
  const ScratchFolder folder;
  EXPECT_THAT(status_of([&] { Model::load(folder / "none"); }),
              fails(WOOTZ_UNREADABLE_PACKAGE, "No such file"));
  EXPECT_THAT(status_of([&] { Model::load(folder.path()); }), fails(WOOTZ_UNREADABLE_PACKAGE, "a folder"));
  EXPECT_THAT(load_text(""), fails(WOOTZ_DAMAGED_PACKAGE, "not a Wootz package"));

  std::string package = package_text(sample_program());
  EXPECT_THAT(load_text(package.substr(0, 5000)), fails(WOOTZ_DAMAGED_PACKAGE, "damaged"));
  ++package[sizeof(runtime::PackageHeader) + 40];
  EXPECT_THAT(load_text(package), fails(WOOTZ_DAMAGED_PACKAGE, "checksum"));
  ++package[offsetof(runtime::PackageHeader, format_version)];
  EXPECT_THAT(load_text(package), fails(WOOTZ_NEWER_PACKAGE, "format 2"));

  runtime::Program foreign = sample_program();
  using runtime::Target;
  foreign.code[0].target = is_aarch64(runtime::native_target()) ? Target::x86_64 : Target::aarch64;
  EXPECT_THAT(load_text(package_text(foreign)), fails(WOOTZ_FOREIGN_PACKAGE, "aarch64"));
}

TEST(Load, RefusesADamagedWeightInEveryWay) {
  runtime::Program program = sample_program();
  program.weights.push_back(Bytes::copy_of("a weight"));
  std::string text = package_text(program);
  ++text[text.find("a weight")];
  const ScratchFolder folder;
  const std::string path = folder.add("model.wootz", text);
  const auto refused = fails(WOOTZ_DAMAGED_PACKAGE, "weight 2 fails its checksum");
  EXPECT_THAT(load_text(text), refused);
  EXPECT_THAT(status_of([&] { Model::load(path); }), refused);
  EXPECT_THAT(status_of([&] { Model::load_mapped(path); }), refused);
  wootz_model* model = nullptr;
  EXPECT_THAT(wootz_model_load_linked(path.c_str(), "", nullptr, 0, &model), refused);
  EXPECT_THAT(wootz_model_load_linked_mapped(path.c_str(), "", nullptr, 0, &model), refused);
}

TEST(Load, OnlyAMappedModelNoticesWritesToItsFile) {
  const ScratchFolder folder;
  const std::string text = package_text(sample_program());
  const std::string path = folder.add("model.wootz", text);
  Context context(Model::load(path));
  const Model mapped = Model::load_mapped(path);
  mapped.verify();
  std::fstream(path).seekp(sizeof(runtime::PackageHeader))
      << std::string(text.size() - sizeof(runtime::PackageHeader), 'x');
  EXPECT_THAT(status_of([&] { mapped.verify(); }), fails(WOOTZ_DAMAGED_PACKAGE, "fails its checksum"));
  EXPECT_EQ(wootz_model_verify(nullptr), WOOTZ_BAD_CALL);

  std::filesystem::resize_file(path, 0);
  context.model().verify();
  const Sum sum(2, 1);
  EXPECT_EQ(sum.run(context.handle()), WOOTZ_OK);
  EXPECT_THAT(sum.result, Each(4));
}

TEST(Load, RefusesAPackageUnderTheNameOfAnUntrustedFormat) {
  const ScratchFolder folder;
  const std::string text = package_text(sample_program());
  const auto expect_refused = [](const std::string& path) {
    const auto refused = fails(WOOTZ_UNREADABLE_PACKAGE, "holds native code");
    EXPECT_THAT(status_of([&] { Model::load(path); }), refused) << path;
    EXPECT_THAT(status_of([&] { Model::load_mapped(path); }), refused) << path;
  };
  for (const char* name :
       {"m.pt2", "m.GGUF", "m.Wir", "m.npy", "m.npz", "m.safetensors", "m.onnx", ".gguf", "m.wootz.gguf",
        "m-00002-of-00003.gguf", "m.gguf.1", "m.gguf?download=true", "m.pt2 "})
    expect_refused(folder.add(name, text));
  for (const char* name : {"m", "m.bin", "m.pt2.wootz", "m.pt23", "gguf", "m.wootz.old"})
    EXPECT_EQ(status_of([&] { Model::load(folder.add(name, text)); }), WOOTZ_OK) << name;

  std::filesystem::create_symlink("m.bin", folder / "link.gguf");
  std::filesystem::create_symlink("link.gguf", folder / "current");
  expect_refused(folder / "link.gguf");
  expect_refused(folder / "current");
  std::filesystem::create_directory(folder / "folder.gguf");
  std::filesystem::create_symlink("../m.bin", folder / "folder.gguf/m");
  EXPECT_EQ(status_of([&] { Model::load(folder / "folder.gguf/m"); }), WOOTZ_OK);
}

TEST(Load, CutsALongMessageBetweenCharacters) {
  for (std::string path : {"", "x"}) {
    for (int i = 0; i < 3000; ++i) path += "é";
    EXPECT_EQ(status_of([&] { Model::load(path); }), WOOTZ_UNREADABLE_PACKAGE);
    EXPECT_THAT(wootz_error_message(), testing::EndsWith("é"));
  }
}

TEST(Load, HandsMemoryBackAfterTheLastContext) {
  const Bytes package = Bytes::copy_of(package_text(sample_program()));
  int releases = 0;
  wootz_model* model = nullptr;
  const auto load = [&](const std::byte* data, size_t bytes) {
    return wootz_model_load_memory(
        data, bytes, [](void* count) { ++*static_cast<int*>(count); }, &releases, &model);
  };
  EXPECT_THAT(load(package.data() + 8, 100), fails(WOOTZ_BAD_CALL, "aligned to 64"));
  EXPECT_EQ(load(package.data(), 100), WOOTZ_DAMAGED_PACKAGE);
  ASSERT_EQ(load(package.data(), package.size()), WOOTZ_OK);
  wootz_context* context = nullptr;
  ASSERT_EQ(wootz_context_create(model, &context), WOOTZ_OK);
  wootz_model_release(model);

  const Sum sum(2, 1);
  EXPECT_EQ(sum.run(context), WOOTZ_OK);
  EXPECT_THAT(sum.result, Each(4));
  EXPECT_EQ(releases, 0);
  wootz_context_release(context);
  EXPECT_EQ(releases, 1);
}

TEST(Model, DescribesItself) {
  const Model model = loaded(sample_program());
  ASSERT_EQ(model.entries().size(), 3U);
  const wootz_entry& entry = model.entries()[model.find_entry("add_into")];
  ASSERT_EQ(entry.input_count, 2U);
  EXPECT_EQ(entry.output_count, 0U);
  EXPECT_EQ(entry.inputs[0].flags, WOOTZ_MUTABLE);
  const wootz_port& y = entry.inputs[1];
  EXPECT_THAT(y, testing::FieldsAre(testing::StrEq("y"), WOOTZ_FLOAT32, 2U, testing::_, 0U));
  EXPECT_THAT(y.axes[0], testing::FieldsAre(0, 1000, testing::StrEq("s0")));

  const wootz_layout& total = model.states()[model.find_state("total")].layout;
  EXPECT_THAT(std::vector(total.shape, total.shape + total.rank), ElementsAre(1, 3));
  EXPECT_EQ(total.bytes, 12U);
  EXPECT_THAT(status_of([&] { model.find_entry("sum"); }),
              fails(WOOTZ_BAD_CALL, "it has 'twice_sum', 'add_into'"));
}

TEST(Run, GivesLayoutsWithoutData) {
  Context context(loaded(sample_program()));
  Sum sum(5, 1);
  sum.inputs[0].data = nullptr;
  const wootz_layout layout = context.output_layouts(runtime::twice_sum, sum.inputs).at(0);
  EXPECT_THAT(std::vector(layout.shape, layout.shape + layout.rank), ElementsAre(5, 3));
  EXPECT_EQ(layout.bytes, 60U);
  EXPECT_EQ(Sum(0, 1).run(context.handle()), WOOTZ_OK);
}

TEST(Run, FollowsStridesAndWritesOnlyToMutableInputs) {
  Context context(loaded(sample_program()));
  float x[] = {1, 2, 3, 4, 5, 6};
  const float y[] = {10, 20, 30};
  const int64_t shape[] = {2, 3};
  const int64_t transposed[] = {1, 2};
  const int64_t broadcast_and_reversed[] = {0, -1};
  wootz_input inputs[] = {{x, WOOTZ_FLOAT32, 2, shape, transposed},
                          {y + 2, WOOTZ_FLOAT32, 2, shape, broadcast_and_reversed}};
  EXPECT_THAT(status_of([&] { context.run(runtime::add_into, inputs, {}); }),
              fails(WOOTZ_BAD_INPUT, "read-only"));
  inputs[0].flags = WOOTZ_MUTABLE;
  context.run(runtime::add_into, inputs, {});
  EXPECT_THAT(x, ElementsAre(31, 32, 23, 24, 15, 16));
}

TEST(Run, RefusesEachMistakeAndCarriesOn) {
  Context context(loaded(sample_program()));
  const auto refuses = [&](wootz_status status, const char* text, void (*mistake)(Sum&)) {
    Sum wrong(2, 1);
    mistake(wrong);
    EXPECT_THAT(wrong.run(context.handle()), fails(status, text));
    EXPECT_THAT(wrong.result, Each(-1)) << text;
    const Sum right(2, 1);
    EXPECT_EQ(right.run(context.handle()), WOOTZ_OK) << text;
    EXPECT_THAT(right.result, Each(4)) << text;
  };
  refuses(WOOTZ_BAD_CALL, "needs 24 bytes, but its buffer has 23", [](Sum& s) { --s.output.bytes; });
  refuses(WOOTZ_BAD_CALL, "'result' has no data", [](Sum& s) { s.output.data = nullptr; });
  refuses(WOOTZ_BAD_CALL, "aligned to 4",
          [](Sum& s) { s.output.data = static_cast<char*>(s.output.data) + 1; });
  refuses(WOOTZ_BAD_CALL, "overlaps an input", [](Sum& s) { s.output.data = s.x.data(); });
  refuses(WOOTZ_BAD_CALL, "'y' has no data", [](Sum& s) { s.inputs[1].data = nullptr; });
  refuses(WOOTZ_BAD_CALL, "shape of input 1", [](Sum& s) { s.inputs[1].shape = nullptr; });
  refuses(WOOTZ_BAD_CALL, "unknown dtype 264", [](Sum& s) { s.inputs[0].dtype += 256; });
  refuses(WOOTZ_BAD_CALL, "unknown flags", [](Sum& s) { s.inputs[0].flags = 4; });
  refuses(WOOTZ_BAD_INPUT, "convert it to float32", [](Sum& s) { s.inputs[0].dtype = WOOTZ_INT32; });
  refuses(WOOTZ_BAD_INPUT, "from 0 to 1000", [](Sum& s) { s.shape[0] = INT64_MAX; });
  refuses(WOOTZ_CHECK_FAILED, "index 14 is out of range", [](Sum& s) { s.x[4] = 7; });

  const Sum sum(2, 1);
  wootz_context* handle = context.handle();
  EXPECT_THAT(sum.run(nullptr), fails(WOOTZ_BAD_CALL, "'context' must not be NULL"));
  EXPECT_THAT(wootz_context_run(handle, 3, sum.inputs, 2, &sum.output, 1),
              fails(WOOTZ_BAD_CALL, "no entry point 3"));
  EXPECT_THAT(wootz_context_run(handle, 0, sum.inputs, 2, nullptr, 0), fails(WOOTZ_BAD_CALL, "is 1, not 0"));
  EXPECT_THAT(wootz_context_run(handle, 0, sum.inputs, 1, &sum.output, 1),
              fails(WOOTZ_BAD_INPUT, "takes 2 inputs"));
}

std::vector<float> total_of(Context& context) {
  std::vector<float> total(3);
  context.read_state(context.model().find_state("total"), std::as_writable_bytes(std::span(total)));
  return total;
}

TEST(State, IsReadWrittenCopiedAndReset) {
  Context context(loaded(sample_program()));
  const float seven[] = {7};
  context.write_state(0, std::as_bytes(std::span(seven)), 4);
  const Sum one(1, 10);
  context.run(runtime::accumulate, {one.inputs, 1}, {&one.output, 1});
  EXPECT_THAT(total_of(context), ElementsAre(11, 17, 13));

  Context next_version(loaded(sample_program(2)));
  next_version.copy_state_from(context);
  context.reset_state();
  EXPECT_THAT(total_of(context), ElementsAre(1, 2, 3));
  EXPECT_THAT(total_of(next_version), ElementsAre(11, 17, 13));

  for (const uint64_t offset : {uint64_t{9}, UINT64_MAX}) {
    EXPECT_THAT(wootz_context_write_state(context.handle(), 0, offset, seven, 4),
                fails(WOOTZ_BAD_CALL, "has 12"));
  }
  EXPECT_THAT(wootz_context_write_state(context.handle(), 1, 0, seven, 4),
              fails(WOOTZ_BAD_CALL, "no state 1"));
}

TEST(State, ThatAFailedRunHasWrittenIsRefusedUntilItIsReplaced) {
  // `accumulate` then fails for an input of 10 before it adds, and for a total of 10 after.
  runtime::Program program = sample_program();
  program.states.push_back({"other", DType::f32, {1}});
  std::vector<runtime::Step>& steps = program.entries[runtime::accumulate].steps;
  runtime::Step check = program.entries[runtime::twice_sum].steps[1];
  check.buffers = {1};
  check.read_only_states = {0};
  steps.insert(steps.begin() + 1, check);
  check.buffers = {0, 1};
  steps.insert(steps.begin(), check);

  Context context(loaded(program));
  Context snapshot(context.model());
  const auto add = [&](float value) {
    const Sum one(1, value);
    return wootz_context_run(context.handle(), runtime::accumulate, one.inputs, 1, &one.output, 1);
  };
  EXPECT_EQ(add(10), WOOTZ_CHECK_FAILED);
  context.cancel();
  EXPECT_EQ(add(1), WOOTZ_CANCELLED);
  EXPECT_EQ(add(1), WOOTZ_OK);

  const auto torn = fails(WOOTZ_TORN_STATE, "the state 'total', which");
  const std::vector<std::byte> zeros(4);
  const std::function<void()> repairs[] = {[&] { context.reset_state(); },
                                           [&] { context.copy_state_from(snapshot); },
                                           [&] {
                                             context.write_state(1, zeros);
                                             for (const uint64_t offset : {8, 0, 0, 2})
                                               context.write_state(0, zeros, offset);
                                             EXPECT_THAT(add(0), torn);
                                             context.write_state(0, zeros, 5);
                                           }};
  for (const auto& repair : repairs) {
    EXPECT_EQ(add(9), WOOTZ_CHECK_FAILED);
    EXPECT_THAT(add(0), torn);
    EXPECT_THAT(Sum(1, 1).run(context.handle()), torn);
    EXPECT_THAT(wootz_context_copy_state(snapshot.handle(), context.handle()), torn);
    repair();
    EXPECT_EQ(add(0), WOOTZ_OK);
  }
}

TEST(State, IsCopiedByNameOrNotAtAll) {
  const auto context_with = [](const runtime::State& other, int place) {
    runtime::Program program = sample_program();
    program.states.insert(program.states.begin() + place, other);
    return Context(loaded(program));
  };
  const Bytes row = runtime::rows({7, 8, 9}).bytes;
  Context from = context_with({"other", DType::f32, {1, 3}, row}, 0);
  from.write_state(1, {row.data(), row.size()});

  const auto copy_to = [&](const runtime::State& other, const std::vector<float>& expected) {
    Context to = context_with(other, 1);
    const wootz_status status = wootz_context_copy_state(to.handle(), from.handle());
    EXPECT_EQ(total_of(to), expected);
    return status;
  };
  EXPECT_THAT(copy_to({"else", DType::f32, {1, 3}, row}, {1, 2, 3}),
              fails(WOOTZ_BAD_CALL, "none of that name"));
  EXPECT_THAT(copy_to({"other", DType::i32, {3}, row}, {1, 2, 3}), fails(WOOTZ_BAD_CALL, "to int32[3]"));
  const Bytes total = runtime::rows({4, 5, 6}).bytes;
  from.write_state(1, {total.data(), total.size()});
  EXPECT_EQ(copy_to({"other", DType::f32, {1, 3}, row}, {4, 5, 6}), WOOTZ_OK);
}

}  // namespace
}  // namespace wootz::test
