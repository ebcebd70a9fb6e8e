#include <gtest/gtest.h>

#include <cmath>

#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/text/printer.hpp"
#include "compiler/ir/verifier.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/pooling.hpp"
#include "compiler/pass_table.hpp"
#include "compiler/passes/precision_request.hpp"
#include "support/oracle.hpp"
#include "support/random_graph.hpp"

namespace wootz::precision {
namespace {

using namespace ops;

// Images of [n, channels, 6, 6], through layers and all that narrow forms may be moved through.
class RandomNetwork {
 public:
  explicit RandomNetwork(uint32_t seed) : random_(seed) {}

  Graph build() && {
    images_.push_back(builder_.input("x", {DType::f32, {Size::symbol("n", {1, 8}), 16, 6, 6}}));
    for (int i = 0; i < 10; ++i) images_.push_back(layer(below(3) == 0 ? any_image() : images_.back()));
    builder_.output("last", convolved(images_.back(), 16, 1, 1));
    builder_.output("any", any_image());
    return std::move(builder_).finish();
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  Value any_image() { return images_[below(std::ssize(images_))]; }

  Value weight(std::vector<int64_t> shape) {
    const Array array = Array::allocate(DType::f32, std::move(shape));
    std::normal_distribution<float> normal(
        0, std::sqrt(static_cast<float>(array.shape[0]) / static_cast<float>(array.element_count())));
    for (float& element : array.mutable_elements<float>()) element = normal(random_);
    return builder_.constant("weight", array);
  }

  Value convolved(Value x, int64_t filters, int64_t side, int64_t groups) {
    const Value filter = weight({filters, x.extent(1).value() / groups, side, side});
    return conv2d(x, filter, weight({filters}), {.extent = {side, side}, .padding = {side / 2, side / 2}},
                  groups);
  }

  Value layer(Value x) {
    const int64_t channels = x.extent(1).value();
    switch (below(12)) {
      case 0: return relu(convolved(x, 16 + 8 * below(2), 1, 1));
      case 1: return minimum(relu(convolved(x, 16, 3, 1 + below(2))), builder_.fill({DType::f32}, 2));
      case 2: return convolved(x, channels, 3, channels);
      case 3: return relu(x + convolved(relu(convolved(x, 16, 1, 1)), channels, 1, 1));
      case 4: return convolved(x, 16, 1, 1) + convolved(any_image(), 16, 3, 1);
      case 5: return max_pool(x, Slides(2, {.extent = 3, .padding = 1}), false).values;
      case 6: return concat({x, any_image()}, 1);
      case 7: return concat({slice(x, 2, 0, 2), slice(silu(x), 2, 2, 4)}, 2);
      case 8: return slice(pad(x, {0, 0, 1, 0}, {0, 8 * below(2), 0, 0}), 2, 0, 6);
      case 9: return below(2) == 0 ? transpose(x, 2, 3) : slice(x, 1, channels - 16, 16);
      case 10: return move_axis(linear(move_axis(x, 1, 3), weight({24, channels}), weight({24})), 3, 1);
      default: return attention(x, x, x, {}, 0.1, false);
    }
  }

  std::mt19937 random_;
  Builder builder_;
  std::vector<Value> images_;
};

Statistics statistics_of(const Array& value) {
  const auto channels = static_cast<size_t>(value.shape.back());
  Statistics result{std::vector<Statistics::Channel>(channels), value.element_count() / value.shape.back()};
  const auto rows = static_cast<double>(result.rows);
  size_t at = 0;
  for (const double x : value.elements<float>()) {
    Statistics::Channel& so_far = result.channels[at++ % channels];
    so_far = {std::min(so_far.lowest, x), std::max(so_far.highest, x), so_far.mean + x / rows,
              so_far.variance + x * x / rows};
  }
  for (Statistics::Channel& channel : result.channels) channel.variance -= channel.mean * channel.mean;
  return result;
}

Request request_for(Precision precision) {
  return {precision, [](const Graph&, NodeId) { return false; }};
}

Graph lowered(const Graph& graph, Request request) {
  Module module{{graph}};
  for (const compiler::Pass& pass : compiler::standard_pass_table()) {
    if (std::optional<Graph> next = compiler::run(pass, module.entries[0], {module, nullptr, &request}))
      module.entries[0] = std::move(*next);
    verify(module);
    compiler::check_guarantee(pass, module.entries[0]);
  }
  return module.entries[0];
}

double relative_error(const Array& actual, const Array& expected) {
  double error = 0;
  double size = 0;
  for (int64_t i = 0; i < expected.element_count(); ++i) {
    error += std::pow(actual.elements<float>()[i] - expected.elements<float>()[i], 2);
    size += std::pow(expected.elements<float>()[i], 2);
  }
  return std::sqrt(error / size);
}

TEST(Precision, RandomNetworksStayNearTheirResults) {
  int fixed_scales = 0;
  for (const uint32_t seed : test::random_graph_seeds(40)) {
    const Graph graph = RandomNetwork(seed).build();
    std::mt19937 random(seed);
    const std::vector<Array> inputs = test::random_inputs(graph, {{"n", 2}}, random);
    Request calibrated = request_for(Precision::int8);
    calibrated.calibrate = [&](const Graph& entry, const std::vector<NodeId>& values) {
      Calibration calibration;
      for (Interpreter interpreter(entry, inputs); !interpreter.done();) {
        const NodeId id = interpreter.next();
        const Array& value = interpreter.step();
        if (std::ranges::binary_search(values, id)) calibration[id] = statistics_of(value);
      }
      return calibration;
    };
    calibrated.report = [&](const Graph&, NodeId, Precision, bool is_fixed, const std::string&) {
      fixed_scales += is_fixed ? 1 : 0;
    };

    const std::vector<Array> expected = interpret(graph, inputs);
    for (const auto& [request, tolerance] :
         {std::pair(request_for(Precision::float16), 0.002),
          std::pair(request_for(Precision::bfloat16), 0.015), std::pair(request_for(Precision::int8), 0.04),
          std::pair(calibrated, 0.05)}) {
      const Graph narrow = lowered(graph, request);
      const std::vector<Array> actual = interpret(narrow, inputs);
      for (size_t i = 0; i < expected.size(); ++i)
        ASSERT_LE(relative_error(actual[i], expected[i]), tolerance) << "seed " << seed << "\n"
                                                                     << print(narrow);
    }
  }
  EXPECT_GT(fixed_scales, 100);
}

TEST(Precision, AnyGraphCanBeNarrowed) {
  for (const uint32_t seed : test::random_graph_seeds(200)) {
    const Graph graph = test::random_graph(seed);
    for (const Precision precision : {Precision::bfloat16, Precision::int8})
      ASSERT_NO_THROW(lowered(graph, request_for(precision))) << "seed " << seed << "\n" << print(graph);
  }
}

}  // namespace
}  // namespace wootz::precision
