// Rounding to steps of s adds noise of variance s^2 / 12. A layer's loss is the standard deviation of what
// reaches its outputs, over their own, with the channels taken as independent.

#include "compiler/precision/fixed_scales.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/ir/access.hpp"
#include "compiler/passes/in_parallel.hpp"
#include "compiler/precision/activations.hpp"

namespace wootz::precision {

using namespace ir;

namespace {

// A range from fewer rows would often be exceeded.
constexpr int64_t fewest_calibration_rows = 32;
// The greatest losses that are accepted. A convolution is allowed more, since fixed scales save it far more
// time than a linear layer, and much of an image's noise averages out over its pixels.
constexpr double tolerable_in_images = 0.08;
constexpr double tolerable_in_rows = 0.02;
constexpr double tolerable_in_weights = 0.08;

// The value whose channels a layer's first operand has.
NodeId calibrated_value(const Graph& graph, const Layer& layer) {
  const NodeId operand = graph[layer.node].operands[0];
  const auto last = static_cast<int>(graph[operand].type.shape.size()) - 1;
  return keeps_channels(graph, graph[operand], last) ? source_of(graph, operand) : operand;
}

// A scale for each channel costs nothing, since the producer's epilogue and the reader's weights take it on.
// A `strength` of 0 leaves the channels as they are. At 1 they all get the same range, and the weights are
// left with all the differences between them.
std::vector<float> balancing_scales(const Statistics& statistics, double strength) {
  const auto reach = [](const Statistics::Channel& channel) {
    return std::max(-channel.lowest, channel.highest);
  };
  const double largest = reach(std::ranges::max(statistics.channels, {}, reach));
  std::vector<float> scales;
  for (const Statistics::Channel& channel : statistics.channels)
    scales.push_back(static_cast<float>(std::pow(std::max(reach(channel) / largest, 0x1p-8), strength)));
  return scales;
}

// A depthwise layer pads with the code 0, so it can have no zero point.
Format codes_for(const Statistics& statistics, bool allows_zero_point) {
  // Any stronger, and other inputs would overflow the channels that the samples hardly stirred.
  Format format{DType::u8, balancing_scales(statistics, 0.25)};
  double lowest = 0;
  double highest = 0;
  for (size_t c = 0; c < format.scales.size(); ++c) {
    lowest = std::min(lowest, statistics.channels[c].lowest / format.scales[c]);
    highest = std::max(highest, statistics.channels[c].highest / format.scales[c]);
  }
  double step = (highest - lowest) / UINT8_MAX;
  if (allows_zero_point) {
    format.zero_point = std::lround(-lowest / step);
  } else if (lowest < 0) {
    format.dtype = DType::i8;
    step = std::max(-lowest, highest) / INT8_MAX;
  }
  for (float& scale : format.scales) scale = static_cast<float>(scale * step);
  return format;
}

// Spreads a number for each channel over a layer's [groups * depth].
template <class OfChannel>
std::vector<float> along_depth(const Matrices& matrices, const Statistics& statistics, const OfChannel& of) {
  const int64_t channels = std::ssize(statistics.channels) / matrices.groups;
  std::vector<float> values;
  for (int64_t k = 0; k < matrices.groups * matrices.depth; ++k)
    values.push_back(static_cast<float>(of(k / matrices.depth * channels + k % channels)));
  return values;
}

struct Loss {
  double fixed_scales = 0;
  double weights = 0;
};

Loss estimate_loss(const Matrices& matrices, const Statistics& statistics, const Format& codes) {
  const std::vector<float> steps =
      along_depth(matrices, statistics, [&](size_t c) { return codes.scales[c]; });
  const std::vector<float> variances = along_depth(matrices, statistics, [&](size_t c) {
    return statistics.channels[c].variance / codes.scales[c] / codes.scales[c];
  });
  double signal = 0;
  Loss noise;
  for_each_column(matrices, [&](int64_t group, std::span<float> column) {
    double inputs = 0;
    for (size_t k = 0, at = group * column.size(); k < column.size(); ++k, ++at) {
      column[k] *= steps[at];
      const double square = static_cast<double>(column[k]) * column[k];
      signal += square * variances[at];
      noise.fixed_scales += square / 12;
      inputs += variances[at];
    }
    noise.weights += inputs * std::pow(largest_magnitude(column) / double{INT8_MAX}, 2) / 12;
  });
  return {std::sqrt(noise.fixed_scales / (signal * statistics.evenness)), std::sqrt(noise.weights / signal)};
}

struct Candidate {
  Layer* layer;
  NodeId value;
  const Statistics* statistics;
  Format codes;
  Loss loss;
};

void decide(const Graph& graph, const Candidate& candidate, bool has_fixed_scales) {
  Layer& layer = *candidate.layer;
  const Statistics& statistics = *candidate.statistics;
  if (!(candidate.loss.weights <= tolerable_in_weights)) {
    return layer.widen_to(
        Precision::bfloat16,
        fmt::format("int8 weights would change its results by about {:.0f}%", 100 * candidate.loss.weights));
  }
  if (!has_fixed_scales && layer.kind == Layer::Kind::depthwise) return;
  Format format = has_fixed_scales ? candidate.codes : Format{DType::bf16, balancing_scales(statistics, 0.5)};
  format.axis = static_cast<int>(graph[graph[layer.node].operands[0]].type.shape.size()) - 1;
  layer.choice = {Precision::int8, has_fixed_scales};
  layer.inputs.scales = along_depth(*layer.matrices, statistics, [&](size_t c) { return format.scales[c]; });
  layer.inputs.means = along_depth(*layer.matrices, statistics,
                                   [&](size_t c) { return statistics.channels[c].mean / format.scales[c]; });
  layer.formats[0] = std::move(format);
}

}  // namespace

void apply_calibration(const Graph& entry, std::vector<Layer>& layers, const Request& request) {
  std::set<NodeId> values;
  for (const Layer& layer : layers) {
    if (layer.kind == Layer::Kind::table || !layer.matrices) continue;
    const NodeId value = calibrated_value(entry, layer);
    if (is_float(entry[value].type.dtype) && entry[value].type.shape.back().is_static()) values.insert(value);
  }
  const Calibration calibration = request.calibrate(entry, {values.begin(), values.end()});

  std::vector<Candidate> candidates;
  for (Layer& layer : layers) {
    const bool is_depthwise = layer.kind == Layer::Kind::depthwise;
    const bool could_gain = is_depthwise ? layer.choice.precision != Precision::none && layer.matrices
                                         : layer.is_int8() && layer.kind == Layer::Kind::product;
    if (!could_gain || layer.is_tied || layer.shares_weights) continue;
    const auto found = calibration.find(calibrated_value(entry, layer));
    if (found == calibration.end() || found->second.rows < fewest_calibration_rows) continue;
    candidates.push_back({&layer, found->first, &found->second, codes_for(found->second, !is_depthwise)});
  }
  passes::in_parallel(candidates.size(), [&](size_t i) {
    Candidate& candidate = candidates[i];
    candidate.loss = estimate_loss(*candidate.layer->matrices, *candidate.statistics, candidate.codes);
  });

  // A value is stored in one format, so all its readers must bear a fixed scale. A loss that is NaN counts as
  // too great.
  std::set<NodeId> too_sensitive;
  for (const Candidate& candidate : candidates) {
    const double tolerable =
        entry[candidate.layer->node].is<Conv>() ? tolerable_in_images : tolerable_in_rows;
    if (!(candidate.loss.fixed_scales <= tolerable)) too_sensitive.insert(candidate.value);
  }
  for (const Candidate& candidate : candidates) {
    if (std::isfinite(candidate.loss.weights))
      decide(entry, candidate, !too_sensitive.contains(candidate.value));
  }
}

}  // namespace wootz::precision
