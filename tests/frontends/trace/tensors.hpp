#pragma once

#include <gmock/gmock.h>

#include <numeric>

#include "support/error_message.hpp"
#include "wootz/jit.hpp"

namespace wootz::test {

using Floats = std::vector<float>;

// first, first + 1, ...
inline Tensor counting(Dims shape, float first = 0) {
  Tensor tensor = Tensor::empty(shape);
  std::iota(tensor.data<float>(), tensor.data<float>() + tensor.element_count(), first);
  return tensor;
}

inline Floats floats(const Tensor& tensor) { return tensor.to_vector<float>(); }
inline std::vector<int64_t> shape_of(const Tensor& tensor) {
  return {tensor.shape().begin(), tensor.shape().end()};
}

// Counts from an empty cache.
class CacheCounter {
 public:
  CacheCounter() { trace_cache::clear(); }
  int64_t hits() const { return trace_cache::stats().hits - start_.hits; }
  int64_t misses() const { return trace_cache::stats().misses - start_.misses; }
  int64_t evictions() const { return trace_cache::stats().evictions - start_.evictions; }

 private:
  trace_cache::Stats start_ = trace_cache::stats();
};

}  // namespace wootz::test
