#pragma once

#include <functional>
#include <random>

#include "compiler/ir/interpreter.hpp"

// Tells a fault from rounding that the model itself magnifies, as where a sum cancels or an argmax is near a
// tie. The test is to compute the value again with noise in each operation that rounds, and to see whether
// that moves it as far.

namespace wootz::inspect {

// Multiplies each float by a random number near 1.
class Noise {
 public:
  Noise(uint32_t seed, double size) : random_(seed), size_(size) {}
  Array operator()(const Array& array);

 private:
  template <class T>
  Array perturbed(const Array& array);

  std::mt19937 random_;
  double size_;
};

// The nodes that compute a value from others that are known.
struct Cone {
  ir::NodeId last = ir::no_node;
  std::map<ir::NodeId, Array> known;
  std::vector<ir::NodeId> nodes;  // In graph order.
};

Array evaluate_noisily(const ir::Graph& graph, const ir::Interpreter& interpreter, const Cone& cone,
                       Noise& noise);

// Whether noise well under the tolerance takes `expected` as far as `actual` is from it.
bool rounding_explains(const Array& actual, const Array& expected, double tolerance,
                       const std::function<Array(Noise& noise)>& recompute);

}  // namespace wootz::inspect
