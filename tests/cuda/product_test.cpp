// How matmuls and convolutions use a GPU. tests/compiler has their values.

#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "cuda/programs.hpp"
#include "runtime/signature.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace {

using namespace ops;
using runtime::cuda::KernelLaunch;

Graph graph_of(const std::function<Value(Builder&)>& build) {
  Builder builder;
  builder.output("y", build(builder));
  return std::move(builder).finish();
}

Array filled(std::vector<int64_t> shape, float value) {
  const Array array = Array::allocate(DType::f32, std::move(shape));
  std::ranges::fill(array.mutable_elements<float>(), value);
  return array;
}

Value floats(Builder& b, std::string name, Shape shape) {
  return b.input(std::move(name), {DType::f32, std::move(shape)});
}

runtime::Program planned(std::vector<Graph> entries) {
  return compile_for_both(std::move(entries), {.source_only = true});
}

// A letter for each command: "m" for cuBLASLt and "k" for a kernel.
std::string commands_of(const runtime::cuda::Entry& entry) {
  std::string letters;
  for (const runtime::cuda::Step& step : entry.steps) {
    for (const auto& command : step.commands)
      letters += std::holds_alternative<KernelLaunch>(command) ? 'k' : 'm';
  }
  return letters;
}

TEST(Products, WeightsGoToCublasAndAreHeldOnce) {
  std::mt19937 random(1);
  const Array weight = random_array(DType::f32, {24, 40}, random);
  const auto times_weight = [&](Value x) { return matmul(x, x.builder().constant("w", weight)); };
  const runtime::Program program = planned({
      graph_of([&](Builder& b) { return times_weight(floats(b, "x", {3, 20, 24})); }),
      graph_of([&](Builder& b) { return relu(times_weight(floats(b, "x", {20, 24}))); }),
      graph_of([&](Builder& b) { return relu(times_weight(floats(b, "x", {2, 24}))); }),
      graph_of([&](Builder& b) { return relu(times_weight(slice(floats(b, "x", {20, 48}), 1, 0, 24, 2))); }),
  });
  std::vector<std::string> commands;
  for (const runtime::cuda::Entry& entry : program.cuda->entries) commands.push_back(commands_of(entry));
  EXPECT_THAT(commands, testing::ElementsAre("m", "mk", "k", "k"));
  EXPECT_EQ(program.cuda->weights.size(), 1U);
}

TEST(Products, CublasGets16BitWeightsOnlyWithActivationsOfTheirDType) {
  std::mt19937 random(1);
  const Array weight = random_array(DType::bf16, {40, 40}, random);
  const auto layer = [&](Value x) { return matmul(widen(x), widen(x.builder().constant("w", weight))); };
  // Source values, by which the two lowerings know each other's tensors.
  const auto narrow = [](Value x) {
    x.builder().set_origin(x.builder().provenance().add({.name = "to"}));
    const Value rounded = convert(x, DType::bf16);
    x.builder().record_result(0, rounded);
    return rounded;
  };
  const runtime::Program program = planned({
      graph_of([&](Builder& b) { return layer(narrow(relu(layer(narrow(floats(b, "x", {20, 40})))))); }),
      graph_of([&](Builder& b) { return layer(floats(b, "x", {20, 40})); }),
  });
  EXPECT_EQ(std::ranges::count(commands_of(program.cuda->entries[0]), 'm'), 2);
  EXPECT_GT(program.cuda->entries[0].stretches.size(), 2U) << "the device can change between the layers";
  EXPECT_EQ(commands_of(program.cuda->entries[1]), "k");
  ASSERT_EQ(program.weights.size(), 1U);
  EXPECT_EQ(program.weights[0].size(), 40U * 48 * 2);
}

TEST(Products, Float32IsRoundedOnlyIfTf32IsAskedFor) {
  const runtime::Program program = compile_for_both({graph_of(
      [](Builder& b) { return matmul(floats(b, "x", {16, 8}), b.constant("w", filled({8, 32}, 0.5F))); })});
  constexpr float finer_than_tf32 = 1 + 0x1p-15F;
  for (const bool tf32 : {false, true}) {
    runtime::Context context(std::make_shared<runtime::Model>(
        program, runtime::DeviceRequest{.kind = runtime::DeviceRequest::Kind::cuda, .tf32 = tf32}));
    const std::vector<Array> inputs = {filled({16, 8}, finer_than_tf32)};
    const std::vector<Array> outputs = context.run(0, inputs);
    for (const float sum : outputs[0].elements<float>()) ASSERT_EQ(sum, tf32 ? 4 : 4 * finer_than_tf32);
  }
}

// The blocks of each launch of an entry's last step.
std::vector<int64_t> last_grids(const runtime::Program& program, size_t entry,
                                const std::vector<std::vector<int64_t>>& shapes) {
  std::vector<TensorView> inputs;
  inputs.reserve(shapes.size());
  for (const std::vector<int64_t>& shape : shapes) inputs.push_back({.shape = shape});
  std::vector<int64_t> sizes(program.entries[entry].sizes.size());
  runtime::evaluate_sizes(program.entries[entry], inputs, sizes);
  std::vector<int64_t> blocks;
  for (const auto& command : program.cuda->entries[entry].steps.back().commands)
    blocks.push_back(sizes[std::get<KernelLaunch>(command).blocks]);
  return blocks;
}

TEST(Products, OneImageFillsALargeGpuAndManyNeedOneLaunch) {
  for (const auto& layer : {std::pair<int64_t, int64_t>{56, 64}, {28, 128}, {14, 256}, {7, 512}}) {
    const int64_t side = layer.first;
    const int64_t channels = layer.second;
    const auto resnet_layer = [&](const Size& images) {
      return graph_of([&](Builder& b) {
        const Value x = permute(floats(b, "x", {images, side, side, channels}), {0, 3, 1, 2});
        const Value weights = floats(b, "w", {channels, channels, 3, 3});
        return permute(relu(conv2d(x, weights, {}, {.extent = {3, 3}, .padding = {1, 1}}, 1)), {0, 2, 3, 1});
      });
    };
    const runtime::Program program = planned({resnet_layer(1), resnet_layer(Size::symbol("n", {1, 256}))});
    const auto grids = [&](size_t entry, int64_t images) {
      return last_grids(program, entry, {{images, side, side, channels}, {channels, channels, 3, 3}});
    };
    EXPECT_GE(grids(0, 1)[0], 132) << side;
    EXPECT_GE(grids(1, 1)[0], 100) << side;
    EXPECT_THAT(grids(1, 256), testing::ElementsAre(testing::Ge(132), 0)) << side;
  }
}

}  // namespace
}  // namespace wootz::test
