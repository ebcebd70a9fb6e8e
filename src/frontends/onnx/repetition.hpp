#pragma once

#include "frontends/onnx/graph_importer.hpp"

namespace wootz::onnx {

// What Loop and Scan have in common.
struct Repetition {
  struct Step {
    ops::Value again;            // A bool of rank 0.
    std::vector<Entry> results;  // The next carried entries, and then the tensors to stack.
  };

  ops::Value starts;  // A bool of rank 0.
  ops::Value limit;   // An int64 of rank 0, which the number of iterations does not exceed.
  std::vector<Entry> initial;
  // Lowers an iteration. It may be called several times, and with another graph's importer.
  std::function<Step(GraphImporter& importer, ops::Value iteration, std::vector<Entry> carried)> step;
};

// Gives the last carried entries, and then the stacks. What cannot be a loop is written out, if it is short.
std::vector<Entry> repeat(GraphImporter& importer, const Repetition& repetition);

}  // namespace wootz::onnx
