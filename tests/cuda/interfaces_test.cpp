// Devices through api::Session and through the C interface.

#include "api/session/session.hpp"
#include "base/file.hpp"
#include "cuda/programs.hpp"
#include "support/error_message.hpp"
#include "support/scratch_folder.hpp"
#include "wootz/runtime.hpp"

namespace wootz::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Values = std::array<int64_t, 2>;

class Interfaces : public testing::Test {
 protected:
  Interfaces() {
    write_file(source, R"(wootz-ir 1
graph "forward" {
  %x = input "x" : int64[2]
  %w = constant "w" data [10, 20] : int64[2]
  %y = add %x, %w : int64[2]
  output "y" = %y
}
)");
  }

  api::Session compiled() const {
    return {{{api::default_entry_name, api::ModelFile::open(source)}},
            {.targets = {runtime::native_target()}},
            runtime::parse_device("cuda")};
  }

  Model packaged() const {
    compiled().save(package, {});
    return Model::load(package);
  }

  Bytes on_device(const Values& values) const {
    Bytes memory = gpu.allocate(sizeof values);
    gpu.upload(memory.mutable_data(), std::as_bytes(std::span(values)));
    return memory;
  }

  Values from_device(const Bytes& memory) const {
    Values values{};
    gpu.synchronize();
    gpu.download(std::as_writable_bytes(std::span(values)), memory.data());
    return values;
  }

  const ScratchFolder folder;
  const std::string source = folder / "model.wir";
  const std::string package = folder / "model.wootz";
  const std::array<int64_t, 1> shape = {2};
  const runtime::cuda::Gpu& gpu = runtime::cuda::Gpu::open(0);
};

wootz_status status_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const StatusError& error) {
    return error.status();
  }
  return WOOTZ_OK;
}

TEST_F(Interfaces, ASessionBuildsForItsOwnGpuAndSavesForAll) {
  const auto chips_of = [](const runtime::Program& program) {
    std::vector<int> chips;
    for (const runtime::cuda::Code& code : program.cuda->code) chips.push_back(code.chip);
    return chips;
  };
  api::Session session = compiled();
  EXPECT_THAT(chips_of(session.program()), ElementsAre(90, 90));
  session.save(package, {});
  EXPECT_THAT(chips_of(api::read_package_without_weights(api::ModelFile::open(package))),
              ElementsAre(80, 90, 90));
}

TEST_F(Interfaces, ASessionKeepsItsScheduleAndRunsIntoTheCallersMemory) {
  api::Session session({{api::default_entry_name, api::ModelFile::open(source)}},
                       {.keep_intermediate = KeepIntermediate::pipeline, .dump_dir = folder / "dumps"},
                       runtime::parse_device("auto"));
  Values x = {1, 2};
  const TensorView input = {DType::i64, x.data(), shape};
  const Bytes y = on_device({});
  const auto allocate = [&](std::span<const std::vector<int64_t>> shapes) {
    EXPECT_THAT(shapes[0], ElementsAre(2));
    return std::vector<void*>{y.mutable_data()};
  };
  session.run(0, {&input, 1}, allocate, {Device::cuda});
  EXPECT_THAT(from_device(y), ElementsAre(11, 22));
  EXPECT_EQ(session.notice(), "");
  EXPECT_THAT(read_file(session.dump_folder() + "/schedule.txt").text(), HasSubstr("cuda    step 0"));
}

TEST_F(Interfaces, CRunsOnTheCallersStreamWithoutCopies) {
  const Model model = packaged().to_device({"cuda"});
  EXPECT_EQ(model.device(), "cuda:0");
  EXPECT_EQ(model.notice(), "");
  Context context(model);
  const runtime::cuda::CurrentGpu current(gpu);
  const runtime::cuda::Stream stream = create_stream(gpu);
  const Bytes x = on_device({1, 2});
  const Bytes y = on_device({});
  const wootz_input input = {x.data(), WOOTZ_INT64, 1, shape.data(), nullptr, WOOTZ_ON_GPU};
  const wootz_output output = {y.mutable_data(), y.size()};
  const standin::Counts before = *standin_counts();
  context.run_on_stream(0, {&input, 1}, {&output, 1}, stream.get());
  EXPECT_EQ(standin_counts()->bytes_to_device + standin_counts()->bytes_to_host,
            before.bytes_to_device + before.bytes_to_host);
  EXPECT_THAT(from_device(y), ElementsAre(11, 22));

  gpu.clear(y.mutable_data(), y.size());
  const runtime::cuda::Graph graph =
      captured(stream, [&] { context.run_on_stream(0, {&input, 1}, {&output, 1}, stream.get()); });
  EXPECT_THAT(from_device(y), ElementsAre(0, 0));
  replay(graph, stream);
  EXPECT_THAT(from_device(y), ElementsAre(11, 22));

  Values on_host{};
  const wootz_output host_output = {on_host.data(), sizeof on_host};
  context.run(0, {&input, 1}, {&host_output, 1});
  EXPECT_THAT(on_host, ElementsAre(11, 22));

  Context on_cpu(model.to_device({"cpu"}));
  EXPECT_EQ(status_of([&] { on_cpu.run(0, {&input, 1}, {&host_output, 1}); }), WOOTZ_BAD_INPUT);
  EXPECT_EQ(status_of([&] { on_cpu.run_on_stream(0, {&input, 1}, {&output, 1}, nullptr); }), WOOTZ_BAD_INPUT);
}

TEST_F(Interfaces, CKeepsAReplacementOnTheGpu) {
  const Model on_cpu = packaged();
  Model model = on_cpu.to_device({"cuda"});
  Context context(model);
  EXPECT_EQ(status_of([&] { model.replace_with(on_cpu); }), WOOTZ_BAD_INPUT);
  EXPECT_THAT(wootz_error_message(), HasSubstr("the new model is on cpu, and the old one on cuda:0"));

  std::string text(read_file(source).text());
  write_file(source, text.replace(text.find("10, 20"), 6, "30, 40"));
  compiled().save(package, {});
  model.replace(package);
  const Bytes x = on_device({1, 2});
  Values y{};
  const wootz_input input = {x.data(), WOOTZ_INT64, 1, shape.data(), nullptr, WOOTZ_ON_GPU};
  const wootz_output output = {y.data(), sizeof y};
  context.run(0, {&input, 1}, {&output, 1});
  EXPECT_THAT(y, ElementsAre(31, 42));
}

TEST_F(Interfaces, CGivesEachObstacleItsStatusAndAutoANotice) {
  const Model model = packaged();
  const auto status_for = [&](wootz_device device) { return status_of([&] { model.to_device(device); }); };
  EXPECT_EQ(status_for({nullptr}), WOOTZ_BAD_CALL);
  EXPECT_EQ(status_for({"gpu"}), WOOTZ_BAD_CALL);
  EXPECT_EQ(status_for({.name = "cuda", .flags = 64}), WOOTZ_BAD_CALL);
  EXPECT_EQ(status_for({"cuda:7"}), WOOTZ_DEVICE_ERROR);
  EXPECT_EQ(status_for({.name = "cuda", .gpu_memory = 1}), WOOTZ_OUT_OF_MEMORY);

  const Model fallen = model.to_device({.name = "auto", .gpu_memory = 1});
  EXPECT_EQ(fallen.device(), "cpu");
  EXPECT_THAT(fallen.notice(), HasSubstr("running on the CPU: too little GPU memory"));
}

}  // namespace
}  // namespace wootz::test
