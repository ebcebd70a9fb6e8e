#pragma once

#include <functional>
#include <map>

#include "compiler/ir/graph.hpp"
#include "wootz/precision.hpp"

namespace wootz::precision {

// What the samples showed of a value, whose last axis is its channels and whose others count rows.
struct Statistics {
  struct Channel {
    double lowest = 0;  // The range always takes in zero.
    double highest = 0;
    double mean = 0;
    double variance = 0;
  };
  std::vector<Channel> channels;
  int64_t rows = 0;
  // The square of the rows' mean norm, over their mean square. It is 1 if they are all as long, and far less
  // if a few dwarf the rest, as some tokens do.
  double evenness = 1;
};

using Calibration = std::map<ir::NodeId, Statistics>;

// What a compile has been asked to narrow. Its passes for a CPU and for a GPU share it, so they choose alike.
class Request {
 public:
  Precision precision = Precision::none;
  // Whether the user has named a module that any part of this node came from.
  std::function<bool(const ir::Graph& graph, ir::NodeId id)> keeps_wide;
  // If set, only the layers for which it is true are narrowed.
  std::function<bool(const ir::Graph& graph, ir::NodeId layer)> narrows;
  // Set if there are samples, which are for the module's first entry point. The values are in order, and are
  // floats with a static last axis. One that was ever not finite, or always empty, is left out of the result.
  std::function<Calibration(const ir::Graph& entry, const std::vector<ir::NodeId>& values)> calibrate;
  // If set, it is told what became of each layer, and why if that is wider than was asked.
  std::function<void(const ir::Graph& graph, ir::NodeId layer, Precision chosen, bool has_fixed_scales,
                     const std::string& reason)>
      report;
};

}  // namespace wootz::precision
