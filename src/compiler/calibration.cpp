#include "compiler/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "compiler/compile.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/rewriter.hpp"
#include "runtime/context.hpp"

namespace wootz::compiler {

using precision::Statistics;

namespace {

// The outputs for each value.
enum Summary : uint8_t { minima, maxima, sums, squares, row_squares, summaries };

// The graph sums up each value itself, so a run takes no more memory than the model's own.
ir::Graph with_summaries_as_outputs(const ir::Graph& entry, const std::vector<ir::NodeId>& values) {
  using namespace ops;
  passes::Rewriter rewriter(entry);
  Builder& builder = rewriter.builder();
  std::vector<Value> outputs;
  rewriter.apply([&](NodeId id, const Node& node) -> std::optional<Value> {
    if (!std::ranges::binary_search(values, id)) return std::nullopt;
    const Value value = rewriter.clone(node);
    const Value x = reshape(widen(value), {product(without_last(value.shape())), value.extent(-1)});
    for (const ScalarOp op : {ScalarOp::min, ScalarOp::max, ScalarOp::add})
      outputs.push_back(reduce(op, x, {0}, false));
    outputs.push_back(reduce(ScalarOp::add, x * x, {0}, false));
    outputs.push_back(reduce(ScalarOp::add, x * x, {1}, false));
    return value;
  });
  for (size_t i = 0; i < outputs.size(); ++i) builder.output(fmt::format("summary{}", i), outputs[i]);
  for (const Write& write : entry.writes) builder.write(rewriter[write.target], rewriter[write.value]);
  Graph graph = std::move(rewriter).finish_with_own_results().value();
  graph.call_structure.clear();
  return graph;
}

// Until finish_statistics(), the means, variances and evenness are sums: of elements, their squares, and
// rows' norms.
void add_summary(Statistics& total, std::span<const Array> summary) {
  total.channels.resize(summary[sums].element_count());
  for (size_t c = 0; c < total.channels.size(); ++c) {
    const auto of = [&](Summary which) -> double { return summary[which].elements<float>()[c]; };
    Statistics::Channel& channel = total.channels[c];
    channel = {std::min(channel.lowest, of(minima)), std::max(channel.highest, of(maxima)),
               channel.mean + of(sums), channel.variance + of(squares)};
  }
  total.rows += summary[row_squares].element_count();
  for (const float square : summary[row_squares].elements<float>()) total.evenness += std::sqrt(square);
}

// Gives whether they are of any use.
bool finish_statistics(Statistics& total) {
  const auto rows = static_cast<double>(total.rows);
  double square = 0;
  for (Statistics::Channel& channel : total.channels) {
    square += channel.variance / rows;
    channel.mean /= rows;
    channel.variance = std::max(channel.variance / rows - channel.mean * channel.mean, 0.0);
  }
  total.evenness = std::pow(total.evenness / rows, 2) / square;
  return std::isfinite(square) && std::isfinite(total.evenness);
}

}  // namespace

precision::Calibration calibrate(const ir::Graph& entry, const std::vector<ir::NodeId>& values,
                                 const Options& options) {
  if (values.empty()) return {};
  runtime::Context context(std::make_shared<const runtime::Model>(
      compile({{with_summaries_as_outputs(entry, values)}}, {.cxx = options.cxx}).program));

  std::vector<Statistics> totals(values.size(), {.evenness = 0});
  for (size_t sample = 0; sample < options.calibration.size(); ++sample) {
    if (options.progress)
      options.progress(fmt::format("calibrating ({} of {})", sample, options.calibration.size()));
    std::vector<Array> inputs = options.calibration[sample];
    for (Array& input : inputs) input.bytes = Bytes::copy_of(input.bytes.text());  // A model may write them.
    try {
      const std::vector<Array> outputs = context.run(0, inputs);
      for (size_t i = 0; i < totals.size(); ++i)
        add_summary(totals[i], std::span(outputs).subspan(i * summaries, summaries));
    } catch (const Error& error) {
      fail("calibration sample {}: {}", sample, error.what());
    }
  }

  precision::Calibration calibration;
  for (size_t i = 0; i < totals.size(); ++i) {
    if (finish_statistics(totals[i])) calibration[values[i]] = std::move(totals[i]);
  }
  return calibration;
}

}  // namespace wootz::compiler
